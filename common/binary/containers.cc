// NVIDIA does not document the fatbin format; docs/internals/binaries.md has what this relies on.
#include "common/binary/containers.h"

#include <ar.h>

#include "common/base/text.h"

namespace kiln {
namespace {

constexpr uint32_t kFatbinMagic = 0xba55ed50;
constexpr uint64_t kFatbinHeaderBytes = 16;

constexpr uint16_t kPtxImage = 1;
constexpr uint16_t kCubinImage = 2;
constexpr uint16_t kLtoIrImage = 8;
// Images that are compressed together. The header goes on with a table of their own headers.
constexpr uint16_t kConcatenatedImages = 0x100;

// A range of the header's own bytes. A NUL follows it.
struct HeaderString {
  uint32_t offset;
  uint32_t size;
};

struct ImageHeader {
  uint16_t kind;
  uint16_t version;
  // In a table of concatenated images, this is the image's offset in the unpacked bytes.
  uint32_t header_bytes;
  uint64_t padded_bytes;
  uint32_t packed_bytes;
  // The offset of the HeaderString with ptxas's options, or of the table. Zero if there is none.
  uint32_t details;
  uint32_t code_version;
  uint32_t sm;
  HeaderString source_name;
  uint64_t flags;
  uint64_t reserved;
  uint64_t unpacked_bytes;
};

// Takes `size` bytes off the front.
std::string_view take_bytes(std::string_view& rest, uint64_t size) {
  if (size > rest.size()) throw MalformedElf("it is cut short");
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

// Removes one fatbin from the front of `rest`, and returns its bytes without the header.
std::string_view take_fatbin(std::string_view& rest) {
  const std::string_view header = take_bytes(rest, kFatbinHeaderBytes);
  if (load_at<uint32_t>(header, 0) != kFatbinMagic) throw MalformedElf("a fatbin is damaged");
  return take_bytes(rest, load_at<uint64_t>(header, 8));
}

FatbinImage unknown_image(std::string description) {
  return {.description = std::move(description)};
}

// Returns an image with its bytes but no kind yet, or nullopt if the compression is unknown.
std::optional<FatbinImage> bytes_of_image(const ImageHeader& header, std::string_view payload) {
  constexpr uint64_t kLz4 = 0x2000;
  constexpr uint64_t kZstd = 0x8000;
  constexpr uint64_t kCompressionFlags = 0xf000;
  const uint64_t compression = header.flags & kCompressionFlags;
  if (compression == 0 && header.packed_bytes == 0)
    return FatbinImage{.stored = payload, .unpacked_bytes = payload.size(), .size = payload.size()};
  if (compression != kLz4 && compression != kZstd) return std::nullopt;
  return FatbinImage{
      .packing = compression == kLz4 ? FatbinImage::Packing::kLz4 : FatbinImage::Packing::kZstd,
      .stored = take_bytes(payload, header.packed_bytes),
      .unpacked_bytes = header.unpacked_bytes,
      .size = header.unpacked_bytes};
}

FatbinImage with_kind_and_target(FatbinImage image, const ImageHeader& header) {
  constexpr uint64_t kArchitectureSpecific = 0x100000;
  constexpr uint64_t kFamilySpecific = 0x200000;
  switch (header.kind) {
    case kPtxImage: image.kind = FatbinImage::Kind::kPtx; break;
    case kCubinImage: image.kind = FatbinImage::Kind::kCubin; break;
    case kLtoIrImage: return {.kind = FatbinImage::Kind::kLtoIr};
    default: return unknown_image(fmt::format("kind {:#x}", header.kind));
  }
  if (header.sm < 10 || header.sm > 999) throw MalformedElf("an image names no architecture");
  image.target = {.sm = header.sm, .is_virtual = header.kind == kPtxImage};
  if ((header.flags & kFamilySpecific) != 0) image.target.suffix = 'f';
  if ((header.flags & kArchitectureSpecific) != 0) image.target.suffix = 'a';
  return image;
}

// An entry of the table does not give its own size. It ends after the last of its strings.
uint64_t size_of_table_entry(std::string_view entry, const ImageHeader& header) {
  constexpr uint64_t kAlignment = 8;
  uint64_t end = sizeof header;
  const auto include = [&](const HeaderString& text) {
    if (text.offset != 0) end = std::max(end, uint64_t{text.offset} + text.size + 1);
  };
  include(header.source_name);
  if (header.details != 0) include(load_at<HeaderString>(entry, header.details));
  return (end + kAlignment - 1) / kAlignment * kAlignment;
}

// `table` starts with the number of its entries and its own size.
void add_concatenated_images(std::string_view table, const FatbinImage& together,
                             std::vector<FatbinImage>& images) {
  const auto count = load_at<uint32_t>(table, 0);
  table = table.substr(0, load_at<uint32_t>(table, sizeof count));
  take_bytes(table, 2 * sizeof count);
  for (uint32_t index = 0; index < count; ++index) {
    const auto header = load_at<ImageHeader>(table, 0);
    FatbinImage image = together;
    image.offset = header.header_bytes;
    image.size = header.padded_bytes;
    if (image.offset > together.size || image.size > together.size - image.offset)
      throw MalformedElf("a fatbin is damaged");
    images.push_back(with_kind_and_target(std::move(image), header));
    take_bytes(table, size_of_table_entry(table, header));
  }
  if (!table.empty()) images.push_back(unknown_image("a new form of --concat"));
}

}  // namespace

std::vector<FatbinImage> images_in(std::string_view fatbin) {
  std::vector<FatbinImage> images;
  for (std::string_view rest = take_fatbin(fatbin); !rest.empty();) {
    const auto header = load_at<ImageHeader>(rest, 0);
    if (header.header_bytes < sizeof header) throw MalformedElf("a fatbin is damaged");
    std::string_view whole_header = take_bytes(rest, header.header_bytes);
    const std::string_view payload = take_bytes(rest, header.padded_bytes);
    if (!has(std::array{kPtxImage, kCubinImage, kConcatenatedImages}, header.kind)) {
      images.push_back(with_kind_and_target({}, header));
    } else if (std::optional<FatbinImage> bytes = bytes_of_image(header, payload); !bytes) {
      images.push_back(unknown_image(fmt::format("compression flags {:#x}", header.flags)));
    } else if (header.kind == kConcatenatedImages) {
      take_bytes(whole_header, header.details);
      add_concatenated_images(whole_header, *bytes, images);
    } else {
      images.push_back(with_kind_and_target(std::move(*bytes), header));
    }
  }
  return images;
}

std::vector<std::string_view> split_fatbins(std::string_view bytes) {
  std::vector<std::string_view> fatbins;
  while (true) {
    bytes.remove_prefix(std::min(bytes.find_first_not_of('\0'), bytes.size()));
    if (bytes.empty()) return fatbins;
    const std::string_view start = bytes;
    fatbins.push_back(start.substr(0, kFatbinHeaderBytes + take_fatbin(bytes).size()));
  }
}

std::vector<std::string_view> fatbins_in(const Elf& host_file) {
  const bool is_object = host_file.header().e_type == ET_REL;
  std::vector<std::string_view> fatbins;
  for (const Elf::Section& section : host_file.sections()) {
    if (section.name != ".nv_fatbin" && (!is_object || section.name != "__nv_relfatbin")) continue;
    const std::vector<std::string_view> found = split_fatbins(section.data);
    fatbins.insert(fatbins.end(), found.begin(), found.end());
  }
  return fatbins;
}

std::vector<std::string_view> data_sections_of(const Elf& host_file) {
  std::vector<std::string_view> found;
  for (const Elf::Section& section : host_file.sections()) {
    const auto is_named = [&](std::string_view name) { return section.name.starts_with(name); };
    if (std::ranges::any_of(std::array{".data", ".rodata", ".ldata", ".lrodata"}, is_named))
      found.push_back(section.data);
  }
  return found;
}

std::optional<std::string_view> find_fatbin(std::string_view bytes, size_t window) {
  // The magic number, version 1 and the header's size.
  constexpr std::string_view kStart("\x50\xed\x55\xba\x01\x00\x10\x00", 8);
  const std::string_view searched = bytes.substr(0, window + kStart.size() - 1);
  for (size_t at = 0; (at = searched.find(kStart.substr(1), at + 1)) != std::string_view::npos;) {
    const std::string_view rest = bytes.substr(at - 1);
    if (!rest.starts_with(kStart) || rest.size() < kFatbinHeaderBytes) continue;
    const auto size = load_at<uint64_t>(rest, 8);
    if (size <= rest.size() - kFatbinHeaderBytes) return rest.substr(0, kFatbinHeaderBytes + size);
  }
  return std::nullopt;
}

std::vector<std::string_view> members_of(std::string_view archive) {
  take_bytes(archive, SARMAG);
  std::vector<std::string_view> members;
  while (!archive.empty()) {
    const auto header = load_at<ar_hdr>(take_bytes(archive, sizeof(ar_hdr)), 0);
    const auto size = parse_unsigned(trim({header.ar_size, sizeof header.ar_size}));
    if (!size) throw MalformedElf("it is damaged");
    members.push_back(take_bytes(archive, *size));
    if (*size % 2 != 0) consume(archive, "\n");
  }
  return members;
}

}  // namespace kiln
