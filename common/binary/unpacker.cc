#include "common/binary/unpacker.h"

#include <lz4.h>
#include <zstd.h>

namespace kiln {
namespace {

bool decompress_image(const FatbinImage& image, char* to) {
  const std::string_view from = image.stored;
  if (image.packing == FatbinImage::Packing::kZstd)
    return ::ZSTD_decompress(to, image.unpacked_bytes, from.data(), from.size()) ==
           image.unpacked_bytes;
  if (from.size() > INT32_MAX || image.unpacked_bytes > INT32_MAX) return false;
  const auto size = static_cast<int>(image.unpacked_bytes);
  return ::LZ4_decompress_safe(from.data(), to, static_cast<int>(from.size()), size) == size;
}

}  // namespace

std::string_view ImageUnpacker::bytes_of(const FatbinImage& image) {
  if (image.packing == FatbinImage::Packing::kNone)
    return image.stored.substr(image.offset, image.size);
  if (packed_ != image.stored.data()) {
    packed_ = nullptr;
    unpacked_.reset();
    unpacked_ = std::make_unique_for_overwrite<char[]>(image.unpacked_bytes);
    if (!decompress_image(image, unpacked_.get()))
      throw MalformedElf("a compressed image is damaged");
    packed_ = image.stored.data();
  }
  return {unpacked_.get() + image.offset, image.size};
}

}  // namespace kiln
