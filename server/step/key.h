#pragma once

#include <vector>

#include "common/base/digest.h"

namespace kiln {

// The inputs of a key, as ordered pairs of a tag and a value. Every tool except NVRTC starts the
// list with {"tool", NAME}, so the keys of different tools cannot collide.
using KeyFields = std::vector<std::pair<std::string_view, std::string_view>>;

inline std::string key_of(const KeyFields& fields) {
  Hasher hasher;
  for (const auto& [tag, value] : fields) hasher.add(tag, value);
  return hasher.finish();
}

// The key of a caller-made entry contains this mark, in the half of the key that the entry's id
// repeats. Each tier can therefore recognise such an entry without trusting the entry's contents.
constexpr std::string_view kCallerMark = "caller";
constexpr size_t kCallerMarkAt = 10;

inline std::string caller_key_of(const KeyFields& fields) {
  return key_of(fields).replace(kCallerMarkAt, kCallerMark.size(), kCallerMark);
}

// The key of a history entry contains one of these marks at the same offset. The second mark is for
// the history of caller-made entries, which is trusted no more than those entries are.
constexpr std::string_view kHistoryMark = "fields";
constexpr std::string_view kCallerHistoryMark = "FIELDS";

inline bool has_mark(std::string_view key_or_id, std::string_view mark) {
  return key_or_id.size() > kCallerMarkAt && key_or_id.substr(kCallerMarkAt).starts_with(mark);
}

inline bool is_caller_made(std::string_view key_or_id) {
  return has_mark(key_or_id, kCallerMark) || has_mark(key_or_id, kCallerHistoryMark);
}

inline bool is_history(std::string_view key_or_id) {
  return has_mark(key_or_id, kHistoryMark) || has_mark(key_or_id, kCallerHistoryMark);
}

}  // namespace kiln
