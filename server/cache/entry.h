// A cache entry holds the outcome of one step, ready to answer requests. Its sealed form is the
// serialised, compressed and checksummed form that the tiers store.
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

// The maximum number of entries in a group (see entry_id.h). Beyond it, the group's least recently
// used entries are evicted.
constexpr size_t kMaxInGroup = 256;
// This is how many of a group's entries a look-up compares in turn with the caller's files. The
// look-up finds the group's other entries by computing their ids.
constexpr size_t kMaxCompared = 16;
// A larger output is stored separately, in chunks, so that checking a manifest does not fetch the
// output.
constexpr uint64_t kLargestInlineOutput = 256 * kKiB;

// Returns the id of a new entry for this key and manifest, and the id that release 1.1 may have
// given it.
std::array<std::string, 2> possible_ids(const std::string& key, const Manifest& manifest);

struct Entry {
  std::string id;
  std::string key;
  Outcome outcome;
  // True if release 1.0 made the entry, perhaps with a precompiled header that changed its code. A
  // retired entry can be listed, exported and fetched by its id, but it answers no request.
  bool retired = false;
  // The release of Kiln that stored it. Release 1.0 left this empty.
  std::string made_by;
  // The code above the cache fills this in on first use, so that the binary is parsed once and not
  // on every hit.
  Lazy<v1::Artifact> artifact;
  // Caches the result of history_id_of, which each hit calls.
  Lazy<std::string> history_id;
  // When this daemon last answered from the entry, in microseconds since 1970, or 0 if never.
  mutable std::atomic<int64_t> last_hit = 0;

  uint64_t memory_bytes() const;
};

using SharedEntry = std::shared_ptr<const Entry>;

struct Chunk {
  std::string output;
  std::string digest;
  // The compressed data. It is empty until the chunk is loaded.
  std::string bytes;
};

// An entry with its stored form. The bytes are "KILN", a byte for the format, a SHA-256 of the
// rest, and then stored.proto's Entry in zstd. Format 2 is written, and formats 1 and 2 are read.
struct SealedEntry {
  // The entry lacks its large outputs until the chunks are loaded.
  SharedEntry entry;
  std::string bytes;
  // The chunks of the large outputs, in order.
  std::vector<Chunk> chunks;

  uint64_t stored_bytes() const;
  // Returns whether the chunks are loaded, so that a tier can store the entry.
  bool has_all_chunks() const { return chunks.empty() || !chunks.back().bytes.empty(); }
};

// Makes an entry for `outcome` and serialises it. The result has all its chunks.
SealedEntry seal(const std::string& key, Outcome outcome);

// Parses a sealed entry, without loading its chunks. The result's `entry` is null if the bytes are
// damaged or of a later format. Safe to call on any bytes.
SealedEntry unseal(std::string bytes);
// Returns whether `bytes` is an entry in a later format. Such an entry is not damaged, and is left
// for the release that can read it.
bool is_of_later_format(std::string_view bytes);

// The next two functions tell Kiln's files from another program's. starts_like_an_entry needs only
// the first kEntryMagicBytes of a file, and accepts every format.
constexpr size_t kEntryMagicBytes = 5;
bool starts_like_an_entry(std::string_view bytes);
bool is_chunk(std::string_view bytes);

enum class Loaded { kWhole, kMissing, kDamaged };
using FetchChunk = std::function<std::optional<std::string>(const std::string& digest)>;

// Fetches and verifies each chunk of an entry that `unseal` returned, on up to `width` threads.
Loaded load_chunks(SealedEntry& sealed, const FetchChunk& fetch, size_t width = 1);

}  // namespace kiln
