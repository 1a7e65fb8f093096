#include "server/cache/short_ids.h"

#include "common/base/text.h"
#include "common/config/short_id.h"
#include "kiln/errors.h"

namespace kiln {
namespace {

constexpr size_t kMinIdDigits = 4;
constexpr size_t kMaxCandidatesNamed = 10;

class IdPattern {
 public:
  explicit IdPattern(std::string_view text) {
    const std::string digits = lower(text);
    const size_t dash = digits.find('-');
    key_digits_ = digits.substr(0, std::min(dash, kIdKeyDigits));
    rest_digits_ = digits.substr(key_digits_.size() + (dash <= kIdKeyDigits ? 1 : 0));
    if (key_digits_.size() < kMinIdDigits || rest_digits_.size() > kIdDigits - kIdKeyDigits ||
        (key_digits_ + rest_digits_).find_first_not_of("0123456789abcdef") != std::string::npos) {
      throw ServiceError(
          StatusCode::kInvalidArgument,
          fmt::format("'{}' is not an id: give its {} hex digits, at least {} of the "
                      "first, or the short form that `kiln cache list` shows",
                      shortened(text, 2 * kIdDigits), kIdDigits, kMinIdDigits));
    }
  }

  const std::string& key_digits() const { return key_digits_; }
  // The whole bytes among those digits.
  std::string key_bytes() const {
    return *from_hex(key_digits_.substr(0, key_digits_.size() / 2 * 2));
  }

  bool matches(const std::string& id) const {
    const std::string hex = to_hex(id);
    return hex.size() == kIdDigits && !is_history(id) && hex.starts_with(key_digits_) &&
           hex.substr(kIdKeyDigits).starts_with(rest_digits_);
  }

 private:
  // How the id's first half starts, and how its second half does.
  std::string key_digits_;
  std::string rest_digits_;
};

std::set<std::string> matching_ids(Cache& cache, const IdPattern& pattern) {
  std::set<std::string> found;
  // A row of the daemon's own file counts even if it cannot be read, since it is listed.
  for (const std::string& id : cache.disk().ids_in(pattern.key_bytes())) {
    if (pattern.matches(id)) found.insert(id);
  }
  for (const SharedEntry& entry : cache.memory().find(pattern.key_bytes())) {
    if (pattern.matches(entry->id) && !cache.tombstones().cover(*entry)) found.insert(entry->id);
  }
  if (!found.empty()) return found;

  // Elsewhere, a copy may have been pruned, or may be one that this daemon does not trust.
  const auto add_usable = [&](const std::vector<std::string>& ids) {
    for (const std::string& id : ids) {
      if (pattern.matches(id) && cache.inspect(id, false).entry) found.insert(id);
    }
  };
  for (const std::unique_ptr<DiskTier>& disk : cache.disks())
    add_usable(disk->ids_in(pattern.key_bytes()));
  if (!found.empty()) return found;

  const auto shared = cache.shared().ids_starting_with(pattern.key_digits());
  if (!shared) {
    throw ServiceError(StatusCode::kAborted,
                       "this daemon has no such entry, and the shared tier could not be searched "
                       "for it; the daemon's log says why");
  }
  add_usable(*shared);
  return found;
}

std::string describe_candidates(Cache& cache, const std::set<std::string>& ids) {
  std::vector<std::string> named;
  for (const std::string& id : ids) {
    if (named.size() == kMaxCandidatesNamed) return join(named, ", ") + " and more";
    std::string& text = named.emplace_back(short_id(to_hex(id)));
    constexpr size_t kMaxNameBytes = 40;
    if (const SharedEntry entry = cache.inspect(id, false).entry)
      text += fmt::format(" ({})", shortened(entry->outcome.name, kMaxNameBytes));
  }
  return join(named, ", ");
}

}  // namespace

std::optional<std::string> parse_whole_id(std::string_view text) {
  return text.size() == kIdDigits ? from_hex(text) : std::nullopt;
}

std::optional<std::string> resolve_id(Cache& cache, std::string_view text) {
  const std::set<std::string> ids = matching_ids(cache, IdPattern(text));
  if (ids.empty()) return std::nullopt;
  if (ids.size() == 1) return *ids.begin();
  throw ServiceError(StatusCode::kInvalidArgument,
                     fmt::format("the id {} is ambiguous, since {} entries match it: {}", text,
                                 ids.size(), describe_candidates(cache, ids)));
}

}  // namespace kiln
