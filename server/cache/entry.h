// The outcome of one step, ready to answer from, and its sealed form for storage.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "common/base/lazy.h"
#include "common/base/units.h"
#include "kiln/v1/kernel.pb.h"
#include "server/step/entry_id.h"
#include "server/step/key.h"
#include "server/step/outcome.h"

namespace kiln {

// Past this, a group's least recently used entries go.
constexpr size_t kMaxInGroup = 256;
// A look-up compares the files with this many of them. It finds the others by their ids.
constexpr size_t kMaxCompared = 16;
// A larger output is stored apart, in chunks, so that judging a manifest does not fetch it.
constexpr uint64_t kLargestInlineOutput = 256 * kKiB;

// The id of a new entry for this key and manifest, and the id that release 1.1 may have given it.
std::array<std::string, 2> possible_ids(const std::string& key, const Manifest& manifest);

struct Entry {
  std::string id;
  std::string key;
  Outcome outcome;
  // Release 1.0 made it, perhaps through a precompiled header that changed its code. It can be
  // listed, exported and fetched by its id, but it answers no request.
  bool retired = false;
  // The release of Kiln that stored it. Release 1.0 left this empty.
  std::string made_by;
  // For the layer above to fill, since a hit is fast only if the binary is read once.
  Lazy<v1::Artifact> artifact;
  // For history_id_of, which each hit calls.
  Lazy<std::string> history_id;
  // When this daemon last answered from it, in microseconds since 1970, or 0.
  mutable std::atomic<int64_t> last_hit = 0;

  uint64_t memory_bytes() const;
};

using SharedEntry = std::shared_ptr<const Entry>;

struct Chunk {
  std::string output;
  std::string digest;
  // Compressed. Empty until it is loaded.
  std::string bytes;
};

// The bytes are "KILN", a byte for the format, a SHA-256 of the rest, and then stored.proto's Entry
// in zstd. Format 2 is written, and formats 1 and 2 are read.
struct SealedEntry {
  // It lacks its large outputs until the chunks are loaded.
  SharedEntry entry;
  std::string bytes;
  // In order.
  std::vector<Chunk> chunks;

  uint64_t stored_bytes() const;
  // Whether it has all the bytes that a tier needs to store it.
  bool has_all_chunks() const { return chunks.empty() || !chunks.back().bytes.empty(); }
};

// With its chunks loaded.
SealedEntry seal(const std::string& key, Outcome outcome);

// Its entry is null for anything damaged or of a later format. Safe on any bytes.
SealedEntry unseal(std::string bytes);
// Such an entry is not damaged, and is left for the release that can read it.
bool is_of_later_format(std::string_view bytes);

// These tell Kiln's files from another program's. The first needs only kEntryMagicBytes, and is
// true for every format.
constexpr size_t kEntryMagicBytes = 5;
bool starts_like_an_entry(std::string_view bytes);
bool is_chunk(std::string_view bytes);

enum class Loaded { kWhole, kMissing, kDamaged };
using FetchChunk = std::function<std::optional<std::string>(const std::string& digest)>;

// Fetches and verifies each chunk of what `unseal` gave, on up to `width` threads.
Loaded load_chunks(SealedEntry& sealed, const FetchChunk& fetch, size_t width = 1);

}  // namespace kiln
