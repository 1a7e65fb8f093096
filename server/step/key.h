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

inline bool is_caller_made(std::string_view key_or_id) {
  return key_or_id.size() > kCallerMarkAt &&
         key_or_id.substr(kCallerMarkAt).starts_with(kCallerMark);
}

}  // namespace kiln
