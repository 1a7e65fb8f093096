// A manifest lists, in order, the files that a compile looked for, whether or not it found them.
// Together with the step's key it covers every input, so an entry is a hit exactly when its
// manifest still describes the caller's files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kiln {

struct LookUp {
  // The path as the tool saw it.
  std::string path;
  // The digest of the file's contents, or empty if the file did not exist.
  std::string sha256;
  // The position of the first look-up that reached the same file. `#pragma once` depends on it.
  uint32_t first_seen = 0;
  // The file's modification time. It is 0 unless the output has line information, in which ptxas
  // records the time of each file.
  int64_t modified = 0;

  bool operator==(const LookUp&) const = default;
};

using Manifest = std::vector<LookUp>;

inline uint64_t bytes_in(const Manifest& manifest) {
  constexpr uint64_t kAllocatorOverhead = 64;
  uint64_t bytes = 0;
  for (const LookUp& look_up : manifest) {
    bytes += sizeof look_up + look_up.path.size() + kAllocatorOverhead;
  }
  return bytes;
}

}  // namespace kiln
