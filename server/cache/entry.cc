#include "server/cache/entry.h"

#include <zstd.h>

#include "common/base/check.h"
#include "common/base/digest.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/config/cuda_libraries.h"
#include "common/config/version.h"
#include "server/cache/stored.pb.h"

namespace kiln {
namespace {

constexpr std::string_view kMagic = "KILN";
constexpr unsigned kFirstFormat = 1;
constexpr unsigned kFormat = 2;
constexpr int kCompressionLevel = 3;
constexpr uint64_t kLargestEntry = 1024 * kMiB;
constexpr uint64_t kChunkBytes = kMiB;
// Each reader unpacks the inline outputs for itself, whereas readers share what is in chunks.
constexpr uint64_t kMaxInlineBytes = kMiB;

std::string compress(std::string_view bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  packed.resize(size);
  return packed;
}

// Appends to `plain`. Returns false for what is malformed or larger than `largest`.
bool decompress(std::string_view packed, uint64_t largest, std::string& plain) {
  const uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > largest) return false;
  const size_t start = plain.size();
  plain.resize(start + size);
  return ZSTD_decompress(plain.data() + start, size, packed.data(), packed.size()) == size;
}

// Release 1.1 derived the ids of most entries from this in place of the key. See stored.proto.
std::string disguised_key(const std::string& key) {
  return std::string(group_of(key)) + sha256(key).substr(kGroupBytes);
}

// Returns 0 for bytes that do not start as an entry does.
unsigned format_of(std::string_view bytes) {
  return consume(bytes, kMagic) && !bytes.empty() ? static_cast<unsigned char>(bytes[0]) : 0;
}

// Returns the chunks of the outputs that are too large to be in the entry itself.
std::vector<Chunk> store_outputs(const Outcome& outcome, stored::Entry& stored) {
  std::vector<Chunk> chunks;
  uint64_t inline_bytes = 0;
  for (const auto& [name, bytes] : outcome.outputs) {
    stored::Output& output = *stored.add_outputs();
    output.set_name(name);
    if (bytes.size() <= kLargestInlineOutput && inline_bytes + bytes.size() <= kMaxInlineBytes) {
      inline_bytes += bytes.size();
      output.set_data(bytes);
      continue;
    }
    for (size_t at = 0; at < bytes.size(); at += kChunkBytes) {
      std::string packed = compress(std::string_view(bytes).substr(at, kChunkBytes));
      const std::string& digest = *output.add_chunks() = sha256(packed);
      chunks.push_back({name, digest, std::move(packed)});
    }
  }
  return chunks;
}

// Releases 1.0 and 1.1 did not store the tool. The outputs tell the daemon's own tools apart.
std::string tool_of(const stored::Entry& stored) {
  const std::string& key = stored.request_key();
  if (!stored.tool().empty() || is_caller_made(key) || is_history(key)) return stored.tool();
  for (const stored::Output& output : stored.outputs()) {
    if (output.name() == "calls") return kNvJitLink.tool;
  }
  // A fatbin that failed has no outputs, but only a fatbin has no version of CUDA.
  return stored.name() == "fatbin" && stored.cuda_version() == 0 ? kNvFatbin.tool : kNvrtc.tool;
}

Outcome outcome_of(stored::Entry& stored) {
  Outcome outcome{.name = stored.name(),
                  .target = stored.target(),
                  .tool = tool_of(stored),
                  .cuda_version = stored.cuda_version(),
                  .status = stored.key().empty() ? stored.result() : stored.status(),
                  .log = std::move(*stored.mutable_log()),
                  .seconds = stored.compile_seconds(),
                  .used_pch = stored.used_pch(),
                  .writer = stored.writer(),
                  .folders_tracked = stored.folders_tracked()};
  outcome.made_at = std::max<int64_t>(stored.made_at(), 0);
  outcome.history_name = stored.history_name();
  outcome.add_output(kCubinOutput, std::move(*stored.mutable_cubin()));
  outcome.add_output(kPtxOutput, std::move(*stored.mutable_ptx()));
  outcome.add_output(kLtoIrOutput, std::move(*stored.mutable_lto_ir()));
  for (stored::Output& output : *stored.mutable_outputs())
    outcome.add_output(output.name(), std::move(*output.mutable_data()));
  for (int i = 0; i < std::min(stored.name_expressions_size(), stored.lowered_names_size()); ++i)
    outcome.lowered_names.emplace_back(stored.name_expressions(i), stored.lowered_names(i));
  outcome.manifest.reserve(static_cast<size_t>(stored.look_ups_size()));
  for (stored::LookUp& look_up : *stored.mutable_look_ups()) {
    outcome.manifest.push_back({std::move(*look_up.mutable_path()),
                                std::move(*look_up.mutable_sha256()), look_up.first_seen(),
                                look_up.modified()});
  }
  return outcome;
}

SharedEntry make_entry(std::string id, std::string key, Outcome outcome, std::string made_by) {
  const bool retired = made_by.empty();
  return SharedEntry(
      new Entry{std::move(id), std::move(key), std::move(outcome), retired, std::move(made_by)});
}

}  // namespace

std::array<std::string, 2> possible_ids(const std::string& key, const Manifest& manifest) {
  return {entry_id(key, manifest), entry_id(disguised_key(key), manifest)};
}

uint64_t Entry::memory_bytes() const {
  // The artifact may not have been derived yet. It has a few kernels' names and resources.
  constexpr uint64_t kArtifactBytes = 512;
  uint64_t bytes = sizeof *this + kArtifactBytes + bytes_in(outcome.manifest) +
                   outcome.name.size() + outcome.log.size();
  for (const auto& [name, output] : outcome.outputs) bytes += output.capacity();
  return bytes;
}

uint64_t SealedEntry::stored_bytes() const {
  uint64_t total = bytes.size();
  for (const Chunk& chunk : chunks) total += chunk.bytes.size();
  return total;
}

SealedEntry seal(const std::string& key, Outcome outcome) {
  KILN_CHECK(key.size() == kDigestBytes);
  stored::Entry stored;
  stored.set_request_key(key);
  stored.set_result(outcome.status);
  for (const LookUp& look_up : outcome.manifest) {
    stored::LookUp& kept = *stored.add_look_ups();
    kept.set_path(look_up.path);
    kept.set_sha256(look_up.sha256);
    kept.set_first_seen(look_up.first_seen);
    kept.set_modified(look_up.modified);
  }
  stored.set_name(outcome.name);
  stored.set_target(outcome.target);
  stored.set_tool(outcome.tool);
  stored.set_cuda_version(outcome.cuda_version);
  stored.set_compile_seconds(outcome.seconds);
  stored.set_made_by(std::string(version()));
  stored.set_used_pch(outcome.used_pch);
  stored.set_writer(outcome.writer);
  stored.set_folders_tracked(outcome.folders_tracked);
  stored.set_made_at(outcome.made_at);
  stored.set_history_name(outcome.history_name);
  stored.set_log(outcome.log);
  for (const auto& [expression, symbol] : outcome.lowered_names) {
    stored.add_name_expressions(expression);
    stored.add_lowered_names(symbol);
  }

  SealedEntry sealed{.chunks = store_outputs(outcome, stored)};
  const std::string packed = compress(stored.SerializeAsString());
  sealed.bytes = std::string(kMagic) + static_cast<char>(kFormat) + sha256(packed) + packed;
  std::string id = entry_id(key, outcome.manifest);
  sealed.entry = make_entry(std::move(id), key, std::move(outcome), stored.made_by());
  return sealed;
}

SealedEntry unseal(std::string bytes) {
  SealedEntry sealed{.bytes = std::move(bytes)};
  const unsigned format = format_of(sealed.bytes);
  if (format < kFirstFormat || format > kFormat ||
      sealed.bytes.size() < kEntryMagicBytes + kDigestBytes) {
    return sealed;
  }
  const std::string_view rest = std::string_view(sealed.bytes).substr(kEntryMagicBytes);
  const std::string_view packed = rest.substr(kDigestBytes);
  std::string plain;
  stored::Entry stored;
  if (!rest.starts_with(sha256(packed)) || !decompress(packed, kLargestEntry, plain) ||
      !stored.ParseFromString(plain) || stored.request_key().size() != kDigestBytes) {
    return sealed;
  }
  for (const stored::Output& output : stored.outputs()) {
    for (const std::string& digest : output.chunks())
      sealed.chunks.push_back({output.name(), digest});
  }
  Outcome outcome = outcome_of(stored);
  std::string id = entry_id(stored.request_key(), outcome.manifest);
  sealed.entry =
      make_entry(std::move(id), stored.key().empty() ? stored.request_key() : stored.key(),
                 std::move(outcome), stored.made_by());
  return sealed;
}

bool is_of_later_format(std::string_view bytes) { return format_of(bytes) > kFormat; }

bool starts_like_an_entry(std::string_view bytes) {
  static_assert(kMagic.size() + 1 == kEntryMagicBytes);
  // A text that starts with the same word goes on with a printable character or white space.
  return format_of(bytes) >= kFirstFormat && format_of(bytes) < '\t';
}

bool is_chunk(std::string_view bytes) {
  return ZSTD_getFrameContentSize(bytes.data(), bytes.size()) <= kChunkBytes &&
         ZSTD_findFrameCompressedSize(bytes.data(), bytes.size()) == bytes.size();
}

Loaded load_chunks(SealedEntry& sealed, const FetchChunk& fetch, size_t width) {
  if (sealed.chunks.empty()) return Loaded::kWhole;
  std::vector<std::string> plain(sealed.chunks.size());
  std::atomic<Loaded> loaded = Loaded::kWhole;
  parallel_for(plain.size(), width, [&](size_t i) {
    Chunk& chunk = sealed.chunks[i];
    KILN_CHECK(chunk.bytes.empty());
    if (loaded != Loaded::kWhole) return;
    std::optional<std::string> bytes = fetch(chunk.digest);
    if (!bytes) {
      loaded = Loaded::kMissing;
    } else if (sha256(*bytes) != chunk.digest || !decompress(*bytes, kChunkBytes, plain[i])) {
      loaded = Loaded::kDamaged;
    } else {
      chunk.bytes = std::move(*bytes);
    }
  });
  if (loaded != Loaded::kWhole) return loaded;
  const Entry& entry = *sealed.entry;
  Outcome outcome = entry.outcome;
  std::map<std::string, size_t> sizes;
  for (size_t i = 0; i < plain.size(); ++i) sizes[sealed.chunks[i].output] += plain[i].size();
  for (const auto& [name, size] : sizes) outcome.outputs[name].reserve(size);
  for (size_t i = 0; i < plain.size(); ++i)
    outcome.outputs[sealed.chunks[i].output] += std::exchange(plain[i], {});
  sealed.entry = make_entry(entry.id, entry.key, std::move(outcome), entry.made_by);
  return Loaded::kWhole;
}

}  // namespace kiln
