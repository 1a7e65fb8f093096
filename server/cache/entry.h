// The result of one compile, ready to answer from, and its sealed form for storage.
#pragma once

#include <memory>

#include "server/tools/nvrtc/tool.h"

namespace kiln {

// An id is the first half of the request's key, then half a digest of that key and the manifest.
// So the entries of one request, which differ in their headers, are a group with one prefix.
constexpr size_t kGroupBytes = 16;
// Past this, a group's least recently used entries go.
constexpr size_t kMostInGroup = 256;
// A look-up compares the files with this many of them. It finds the others by their ids.
constexpr size_t kMostCompared = 16;

inline std::string_view group_of(std::string_view key_or_id) {
  return key_or_id.substr(0, kGroupBytes);
}

std::string id_of(const std::string& key, const Manifest& manifest);

struct Entry {
  std::string id;
  std::string request_key;
  Manifest manifest;
  std::string name;
  int result = 0;
  std::string log;
  // Kept in strict mode only, where the caller may ask for it beside the binary.
  std::string ptx;
  std::string binary;
  // Without its binary. After a failure, only the id, target and time are set.
  v1::Artifact artifact;

  // False for an entry of release 1.0.
  bool marked = false;
  bool used_pch = false;

  bool failed() const { return result != kNvrtcSuccess; }
  uint64_t memory_bytes() const;
};

using SharedEntry = std::shared_ptr<const Entry>;

// Format 1: "KILN", a byte for the format, a SHA-256 of the rest, then stored.proto's Entry in
// zstd.
struct SealedEntry {
  SharedEntry entry;
  std::string bytes;
};

SealedEntry seal(const Plan& plan, Compiled compiled);

// Null for anything damaged or of a later format. Safe on any bytes.
SharedEntry unseal(std::string_view bytes);
// Such an entry is not damaged, and is left for the release that can read it.
bool is_of_later_format(std::string_view bytes);

}  // namespace kiln
