#pragma once

#include <vector>

#include "common/base/digest.h"

namespace kiln {

// Tags and values, in order. Every tool's but NVRTC's start with {"tool", NAME}, so none collide.
using KeyFields = std::vector<std::pair<std::string_view, std::string_view>>;

inline std::string key_of(const KeyFields& fields) {
  Hasher hasher;
  for (const auto& [tag, value] : fields) hasher.add(tag, value);
  return hasher.finish();
}

// The key of what a caller made has a mark, within the part that its entry's id repeats. So each
// tier can tell such an entry without believing anything that it says of itself.
constexpr std::string_view kCallerMark = "caller";
constexpr size_t kCallerMarkAt = 10;

inline std::string caller_key_of(const KeyFields& fields) {
  return key_of(fields).replace(kCallerMarkAt, kCallerMark.size(), kCallerMark);
}

// An entry of the history of compiles has one of these marks in the same place. The second is for
// the history of what callers made, which is trusted no further than their entries are.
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
