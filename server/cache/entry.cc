#include "server/cache/entry.h"

#include <zstd.h>

#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/config/per_user.h"
#include "common/launch/names.h"
#include "kiln/launch.h"
#include "server/cache/stored.pb.h"

namespace kiln {
namespace {

constexpr std::string_view kFormat = "KILN\x01";
constexpr int kCompressionLevel = 3;
constexpr uint64_t kLargestEntry = 1024 * kMiB;

v1::Artifact describe_ptx(std::string_view ptx) {
  v1::Artifact artifact;
  artifact.set_kind(v1::PTX);
  artifact.set_loadable(!ptx.empty());
  for (std::string_view line : split(ptx, '\n')) {
    if (consume(line, ".target ")) artifact.set_target(std::string(leading_identifier(line)));
    consume(line, ".visible ") || consume(line, ".weak ");
    if (!consume(line, ".entry ")) continue;
    v1::Kernel& kernel = *artifact.add_kernels();
    kernel.set_name(valid_utf8(trim(line.substr(0, line.find('(')))));
    kernel.set_display_name(display_name(kernel.name()));
  }
  return artifact;
}

void take_binary(stored::Entry& stored, Entry& entry) {
  v1::Artifact& artifact = entry.artifact;
  if (!stored.cubin().empty()) {
    entry.binary = std::move(*stored.mutable_cubin());
    try {
      artifact = read_cubin(entry.binary);
    } catch (const Refusal& refusal) {
      // It is NVRTC's output all the same, and the driver may well load it.
      artifact.set_loadable(true);
      artifact.set_unread_reason(refusal.error().message());
    }
  } else if (!stored.lto_ir().empty()) {
    entry.binary = std::move(*stored.mutable_lto_ir());
    artifact.set_kind(v1::LTO_IR);
  } else {
    entry.binary = stored.ptx().substr(0, stored.ptx().find('\0'));
    artifact = describe_ptx(entry.binary);
  }
  artifact.set_binary_bytes(entry.binary.size());
  for (int i = 0; i < std::min(stored.name_expressions_size(), stored.lowered_names_size()); ++i) {
    (*artifact.mutable_lowered_names())[stored.name_expressions(i)] = stored.lowered_names(i);
  }
}

SharedEntry entry_from(stored::Entry stored) {
  auto entry = std::make_shared<Entry>(Entry{.request_key = stored.request_key(),
                                             .name = stored.name(),
                                             .result = stored.result(),
                                             .log = std::move(*stored.mutable_log()),
                                             .marked = !stored.made_by().empty(),
                                             .used_pch = stored.used_pch()});
  entry->manifest.reserve(static_cast<size_t>(stored.look_ups_size()));
  for (stored::LookUp& look_up : *stored.mutable_look_ups()) {
    entry->manifest.push_back({std::move(*look_up.mutable_path()),
                               std::move(*look_up.mutable_sha256()), look_up.first_seen(),
                               look_up.modified()});
  }
  entry->id = id_of(entry->request_key, entry->manifest);
  if (!entry->failed()) take_binary(stored, *entry);
  entry->ptx = std::move(*stored.mutable_ptx());

  v1::Artifact& artifact = entry->artifact;
  artifact.set_id(to_hex(entry->id));
  if (!stored.target().empty()) artifact.set_target(stored.target());
  artifact.set_cuda_version(stored.cuda_version());
  artifact.set_compile_seconds(stored.compile_seconds());
  return entry;
}

std::string compress(const std::string& bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  packed.resize(size);
  return packed;
}

}  // namespace

std::string id_of(const std::string& key, const Manifest& manifest) {
  Hasher hasher;
  hasher.add("key", key);
  for (const LookUp& look_up : manifest) {
    hasher.add(look_up.path, look_up.sha256)
        .add("facts", fmt::format("{} {}", look_up.first_seen, look_up.modified));
  }
  return std::string(group_of(key)) + hasher.finish().substr(kGroupBytes);
}

uint64_t Entry::memory_bytes() const {
  return sizeof *this + bytes_in(manifest) + name.size() + log.size() + ptx.size() + binary.size() +
         artifact.SpaceUsedLong();
}

SealedEntry seal(const Plan& plan, Compiled compiled) {
  stored::Entry stored;
  stored.set_request_key(plan.key);
  for (LookUp& look_up : compiled.manifest) {
    stored::LookUp& kept = *stored.add_look_ups();
    kept.set_path(std::move(look_up.path));
    kept.set_sha256(std::move(look_up.sha256));
    kept.set_first_seen(look_up.first_seen);
    kept.set_modified(look_up.modified);
  }
  stored.set_name(valid_utf8(base_name(plan.call.name)));
  stored.set_target(plan.target);
  stored.set_cuda_version(plan.toolchain->cuda_version);
  stored.set_compile_seconds(compiled.seconds);
  stored.set_made_by(std::string(version()));
  stored.set_used_pch(compiled.used_pch);

  NvrtcOutput& output = compiled.output;
  stored.set_result(output.result);
  stored.set_log(std::move(output.log));
  stored.set_cubin(std::move(output.cubin));
  stored.set_lto_ir(std::move(output.lto_ir));
  if (plan.strict || plan.kind == v1::PTX) stored.set_ptx(std::move(output.ptx));
  for (size_t i = 0; i < output.lowered_names.size(); ++i) {
    stored.add_name_expressions(plan.call.name_expressions.at(i));
    stored.add_lowered_names(valid_utf8(output.lowered_names[i]));
  }

  const std::string packed = compress(stored.SerializeAsString());
  return {entry_from(std::move(stored)), std::string(kFormat) + sha256(packed) + packed};
}

SharedEntry unseal(std::string_view bytes) {
  if (!consume(bytes, kFormat) || bytes.size() < kDigestBytes) return nullptr;
  const std::string_view packed = bytes.substr(kDigestBytes);
  if (!bytes.starts_with(sha256(packed))) return nullptr;
  const uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > kLargestEntry) return nullptr;
  std::string plain(size, '\0');
  stored::Entry stored;
  if (ZSTD_decompress(plain.data(), size, packed.data(), packed.size()) != size ||
      !stored.ParseFromString(plain) || stored.request_key().size() != kDigestBytes) {
    return nullptr;
  }
  return entry_from(std::move(stored));
}

bool is_of_later_format(std::string_view bytes) {
  return bytes.starts_with(kFormat.substr(0, kFormat.size() - 1)) &&
         bytes.substr(0, kFormat.size()) > kFormat;
}

}  // namespace kiln
