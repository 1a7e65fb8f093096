// Decompresses the images of fatbins. It is apart from the other readers, since it needs LZ4 and
// zstd, which Kiln's client library does without.
#pragma once

#include <memory>

#include "common/binary/containers.h"

namespace kiln {

// Holds the bytes that it last unpacked, which the next image may share. For one thread.
class ImageUnpacker {
 public:
  // The bytes are good until the next call. The caller must have checked that `unpacked_bytes` is
  // a size that it can afford. Throws MalformedElf.
  std::string_view bytes_of(const FatbinImage& image);

 private:
  const char* packed_ = nullptr;
  std::unique_ptr<char[]> unpacked_;
};

}  // namespace kiln
