#include "server/cache/shared/limits.h"

#include <cmath>

#include "common/base/text.h"
#include "server/cache/shared/stored_files.h"
#include "server/support/log.h"

namespace kiln {
namespace {

constexpr std::time_t kAgreeIntervalSeconds = 60;
constexpr std::time_t kTidyIntervalSeconds = 3600;
// The claim of a daemon that was killed ends after this long.
constexpr uint64_t kClaimSeconds = 3600;

struct LimitRecord {
  uint64_t limit = 0;
  uint64_t claimed_until = 0;
};

// A damaged record counts as missing, which removes nothing.
std::optional<LimitRecord> read_limit(SharedStore& store, const std::string& name) {
  const std::string text = store.get_record(name);
  const std::vector<std::string_view> words = split(text, ' ');
  if (words.size() != 2 || !text.ends_with('\n')) return std::nullopt;
  const std::optional<uint64_t> limit = parse_unsigned(words[0]);
  const std::optional<uint64_t> claimed_until = parse_unsigned(trim(words[1]));
  if (!limit || !claimed_until) return std::nullopt;
  return LimitRecord{*limit, *claimed_until};
}

void write_limit(SharedStore& store, const std::string& name, const LimitRecord& record) {
  store.put_record(name, fmt::format("{} {}\n", record.limit, record.claimed_until));
}

std::optional<uint64_t> in_whole_seconds(std::optional<Seconds> time) {
  constexpr double kMaxSeconds = 1e12;
  if (!time) return std::nullopt;
  return static_cast<uint64_t>(std::ceil(std::min(time->count(), kMaxSeconds)));
}

}  // namespace

TierLimits::TierLimits(const SharedOptions& options)
    : bytes_{"max-bytes", kDefaultRemoteBytes, options.max_bytes},
      seconds_{"max-seconds", static_cast<uint64_t>(kDefaultRemoteMaxAge.count()),
               in_whole_seconds(options.max_age)} {}

void TierLimits::agree(SharedStore& store, Limit& limit, uint64_t held) {
  const auto now = static_cast<uint64_t>(std::time(nullptr));
  std::optional<LimitRecord> record = read_limit(store, limit.record_name);
  if (!limit.asked) {
    if (!record && held >= limit.by_default / 2) {
      // This is the default for a tier that fits it, and about twice what a larger tier holds.
      record = LimitRecord{.limit = 2 * held / limit.by_default * limit.by_default};
      write_limit(store, limit.record_name, *record);
      log::info("the shared tier had no limit, and now has one that fits what it holds",
                {{limit.record_name, std::to_string(record->limit), true}});
    }
    limit.in_force = std::max(limit.by_default, record ? record->limit : 0);
  } else if (record && record->limit > *limit.asked && record->claimed_until > now) {
    if (limit.in_force.exchange(record->limit) == record->limit) return;
    log::info("another daemon runs with a larger limit for the shared tier, which is in force",
              {{limit.record_name, std::to_string(record->limit), true}});
  } else {
    limit.in_force = *limit.asked;
    if (!record || record->limit != *limit.asked || record->claimed_until < now + kClaimSeconds / 2)
      write_limit(store, limit.record_name, {*limit.asked, now + kClaimSeconds});
  }
}

void TierLimits::agree_if_due(SharedStore& store) {
  const std::time_t now = std::time(nullptr);
  if (withdrawn_ || now - agreed_at_ < kAgreeIntervalSeconds) return;
  // A store that refuses the records is not asked again at once.
  agreed_at_ = now;
  try {
    agree(store, seconds_, 0);
    store.set_max_age(Seconds(seconds_.in_force.load()));
    agree(store, bytes_, 0);
  } catch (const Unreachable&) {
    agreed_at_ = 0;
    throw;
  }
}

void TierLimits::withdraw_claims(SharedStore& store) {
  withdrawn_ = true;
  for (const Limit* limit : {&bytes_, &seconds_}) {
    if (!limit->asked) continue;
    const std::optional<LimitRecord> record = read_limit(store, limit->record_name);
    if (record && record->limit == limit->asked)
      write_limit(store, limit->record_name, {.limit = record->limit});
  }
}

void TierLimits::tidy_if_due(SharedStore& store) {
  const std::time_t now = std::time(nullptr);
  if (now - tidied_at_ < kTidyIntervalSeconds && written_ <= bytes_.in_force / 10) return;
  tidied_at_ = now;
  written_ = 0;
  const std::vector<StoredFile> files = list_kilns_files(store);
  if (files.empty() || withdrawn_) return;
  uint64_t bytes = 0;
  for (const StoredFile& file : files) bytes += file.bytes;
  // These throw if the limits cannot be read or recorded, and nothing is removed then.
  agree(store, bytes_, bytes);
  agree(store, seconds_, static_cast<uint64_t>(std::max<std::time_t>(0, now - files.back().used)));
  remove_files_beyond(store, files, bytes_.in_force, Seconds(seconds_.in_force.load()));
}

}  // namespace kiln
