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

}  // namespace kiln
