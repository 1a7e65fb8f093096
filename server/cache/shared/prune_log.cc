#include "server/cache/shared/prune_log.h"

#include "common/base/check.h"
#include "common/base/digest.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "server/cache/shared/stored_files.h"

namespace kiln {
namespace {

constexpr const char* kLastPruneRecord = "last-prune";
// A writer can die between a tombstone and "last-prune", so the records are also listed this often.
constexpr std::chrono::minutes kListingInterval{10};
// A store that is full refuses every time.
constexpr std::chrono::seconds kRetryAfterRefusal{20};
// More would keep a replica from reading new tombstones for too long.
constexpr size_t kMaxWritesAtOnce = 50;

std::string tombstone_record(const std::string& id, int64_t time) {
  return fmt::format("pruned-{}-{}", to_hex(id), time);
}

PruneTimes list_tombstones(SharedStore& store) {
  PruneTimes times;
  for (const std::string& name : store.record_names()) {
    const std::vector<std::string_view> parts = split(name, '-');
    if (parts.size() != 3 || parts[0] != "pruned" || !is_lower_hex(parts[1], 2 * kDigestBytes))
      continue;
    const uint64_t time = parse_unsigned(parts[2]).value_or(UINT64_MAX);
    if (time > INT64_MAX) continue;
    int64_t& latest = times[*from_hex(parts[1])];
    latest = std::max(latest, static_cast<int64_t>(time));
  }
  return times;
}

}  // namespace

void PruneLog::read(SharedStore& store) {
  std::string last_prune = store.get_record(kLastPruneRecord);
  if (const MutexLock lock(mutex_); listed_after_ == last_prune && Clock::now() < next_listing_)
    return;
  PruneTimes listed = list_tombstones(store);
  tombstones_->add(listed);
  const MutexLock lock(mutex_);
  listed_ = std::move(listed);
  listed_after_ = std::move(last_prune);
  next_listing_ = Clock::now() + kListingInterval;
  complete_revision_.reset();
}

void PruneLog::write(SharedStore& store, const std::string& id) {
  const int64_t time = tombstones_->pruned_at(id);
  KILN_CHECK(time >= 0);
  try {
    // The tombstone comes first, so a replica that misses the entry also finds out why.
    store.put_record(tombstone_record(id, time), "");
    store.put_record(kLastPruneRecord, random_name());
  } catch (const Unreachable&) {
    throw;
  } catch (const WriteDenied&) {
    throw;
  } catch (const std::runtime_error&) {
    // A store that is full still lets the entry be erased.
    erase_covered_copy(store, id);
    throw;
  }
  erase_covered_copy(store, id);

  MutexLock lock(mutex_);
  const int64_t earlier = std::exchange(listed_[id], time);
  // A tier that lost its records now would look as it did before its first prune.
  listed_after_.reset();
  lock.unlock();
  if (earlier > 0 && earlier < time) store.erase_record(tombstone_record(id, earlier));
}

void PruneLog::write_missing(SharedStore& store) {
  MutexLock lock(mutex_);
  const uint64_t revision = tombstones_->revision();
  if (complete_revision_ == revision || Clock::now() < next_write_) return;
  const PruneTimes missing = tombstones_->missing_from(listed_);
  if (missing.empty()) complete_revision_ = revision;
  lock.unlock();
  try {
    size_t written = 0;
    for (const auto& [id, time] : missing) {
      write(store, id);
      if (++written == kMaxWritesAtOnce) break;
    }
  } catch (const Unreachable&) {
    throw;
  } catch (const std::runtime_error&) {
    const MutexLock again(mutex_);
    next_write_ = Clock::now() + kRetryAfterRefusal;
    throw;
  }
}

bool PruneLog::erase_if_pruned(SharedStore& store, const Entry& entry) {
  read(store);
  if (!tombstones_->cover(entry)) return false;
  erase_covered_copy(store, entry.id);
  return true;
}

void PruneLog::erase_covered_copy(SharedStore& store, const std::string& id) {
  for (std::string& bytes : store.get({to_hex(id)})) {
    const SharedEntry copy = unseal(std::move(bytes)).entry;
    if (!copy || copy->id != id || tombstones_->cover(*copy)) store.erase(to_hex(id));
  }
}

}  // namespace kiln
