// Computes the ids of cache entries. An id is the first half of the step's key, followed by the
// second half of a digest of that key and the manifest. The entries of one key, which differ in
// their headers, therefore share a prefix. They are called a group.
#pragma once

#include <fmt/core.h>

#include "server/step/key.h"
#include "server/step/manifest.h"

namespace kiln {

constexpr size_t kGroupBytes = 16;
static_assert(kCallerMarkAt + kCallerMark.size() <= kGroupBytes);

inline std::string_view group_of(std::string_view key_or_id) {
  return key_or_id.substr(0, kGroupBytes);
}

inline std::string entry_id(const std::string& key, const Manifest& manifest) {
  Hasher hasher;
  hasher.add("key", key);
  for (const LookUp& look_up : manifest) {
    hasher.add(look_up.path, look_up.sha256)
        .add("facts", fmt::format("{} {}", look_up.first_seen, look_up.modified));
  }
  return std::string(group_of(key)) + hasher.finish().substr(kGroupBytes);
}

}  // namespace kiln
