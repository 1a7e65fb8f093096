// Decompresses the images of fatbins. This is separate from the other readers because it needs LZ4
// and zstd, which Kiln's client library does not link.
#pragma once

#include <memory>

#include "common/binary/containers.h"

namespace kiln {

// Keeps the block that it last decompressed, since the next image may be in the same block. Not
// thread-safe.
class ImageUnpacker {
 public:
  // Returns the image's decompressed bytes, which are valid until the next call. This allocates
  // `image.unpacked_bytes`, so the caller must check that size first. Throws MalformedElf.
  std::string_view bytes_of(const FatbinImage& image);

 private:
  const char* packed_ = nullptr;
  std::unique_ptr<char[]> unpacked_;
};

}  // namespace kiln
