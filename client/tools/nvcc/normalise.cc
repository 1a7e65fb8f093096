// Blanks out what differs between two correct runs of nvcc, for --verify.
#include "client/tools/nvcc/nvcc.h"
#include "client/traced/search.h"
#include "common/base/path_text.h"
#include "common/binary/kinds.h"
#include "common/binary/unpacker.h"

namespace kiln::nvcc {
namespace {

constexpr size_t kHexDigits = 8;
constexpr uint64_t kMaxImageBytes = uint64_t{1} << 30U;

void blank_if_hex(std::string& bytes, size_t at) {
  if (at + kHexDigits <= bytes.size() && is_hex(std::string_view(bytes).substr(at, kHexDigits)))
    bytes.replace(at, kHexDigits, kHexDigits, '0');
}

void blank_names(std::string& bytes, std::string_view source) {
  // Temporary files are named after nvcc's process id.
  constexpr std::string_view kTemporary = "tmpxft_";
  for (const size_t at : occurrences(bytes, kTemporary))
    blank_if_hex(bytes, at + kTemporary.size());
  // Internal names hold a hash of the source's path, as in _INTERNAL_335b1e86_4_k_cu. The key has
  // that path wherever such a name matters.
  std::string name = fmt::format("_{}_{}", source.size(), source);
  std::ranges::replace_if(name, std::not_fn(is_identifier_char), '_');
  for (const size_t at : occurrences(bytes, name)) {
    if (at >= kHexDigits) blank_if_hex(bytes, at - kHexDigits);
  }
}

// `ptxas -v` says how long it took, and with --threads the steps print in any order.
std::string comparable_lines(std::string_view printed) {
  std::vector<std::string_view> lines = split(printed, '\n');
  std::erase_if(lines, [](std::string_view line) { return contains(line, "Compile time = "); });
  std::ranges::sort(lines);
  return join(lines, "\n");
}

std::string unpacked_images(const std::vector<std::string_view>& fatbins) {
  std::string all;
  ImageUnpacker unpacker;
  for (const std::string_view fatbin : fatbins) {
    for (const FatbinImage& image : images_in(fatbin)) {
      const bool is_readable = image.kind != FatbinImage::Kind::kUnknown &&
                               image.kind != FatbinImage::Kind::kLtoIr &&
                               image.unpacked_bytes <= kMaxImageBytes;
      all.append(image.target.name()).append(is_readable ? unpacker.bytes_of(image) : image.stored);
    }
  }
  return all;
}

// Names in compressed code cannot be blanked, and an object's debug information never repeats.
Parts split_output(std::string_view output) {
  constexpr const char* kGpuCode = "GPU code";
  if (kind_of_binary(output) == v1::LinkInput::FATBIN)
    return {{kGpuCode, unpacked_images(split_fatbins(output))}};
  if (kind_of_binary(output) != v1::LinkInput::OBJECT) return {};
  const Elf object(output);
  Parts parts = {{kGpuCode, unpacked_images(fatbins_in(object))}};
  for (const Elf::Section& section : object.sections()) {
    if (section.name == ".nv_fatbin" || section.name == "__nv_relfatbin") continue;
    const bool is_loaded = (section.header.sh_flags & SHF_ALLOC) != 0;
    parts[is_loaded ? "host code" : "symbols or debug information"]
        .append(section.name)
        .append(section.data);
  }
  return parts;
}

}  // namespace

void normalise(Parts& parts, const Invocation& invocation) {
  try {
    parts.merge(split_output(parts[kOutputPart]));
  } catch (const MalformedElf&) {
    // The output is then compared only as a whole.
  }
  for (auto& [name, bytes] : parts) blank_names(bytes, base_name(invocation.source));
  for (const char* stream : {"stdout", "stderr"}) parts[stream] = comparable_lines(parts[stream]);
}

}  // namespace kiln::nvcc
