// Parsers for the files that hold images of GPU code: fatbins, host objects and libraries, and
// archives of objects. Results point into the input bytes. Malformed input throws MalformedElf.
#pragma once

#include <string_view>
#include <vector>

#include "common/binary/elf.h"
#include "common/launch/target.h"

namespace kiln {

struct FatbinImage {
  // kUnknown is also used for an image of a known kind whose compression is unknown.
  enum class Kind { kPtx, kCubin, kLtoIr, kUnknown };
  enum class Packing { kNone, kLz4, kZstd };

  Kind kind = Kind::kUnknown;
  // For PTX, `target.is_virtual` is set.
  Target target;
  Packing packing = Packing::kNone;
  std::string_view stored;
  uint64_t unpacked_bytes = 0;
  // The image's range within the decompressed bytes. With nvcc's --concat, several images share one
  // compressed block.
  uint64_t offset = 0;
  uint64_t size = 0;
  // For kUnknown, says what was not recognised, such as "kind 0x80".
  std::string description;

  // Returns whether the image is of a kind that a driver can load.
  bool is_code() const { return kind == Kind::kPtx || kind == Kind::kCubin; }
};

// Returns the images of the fatbin at the start of the bytes.
std::vector<FatbinImage> images_in(std::string_view fatbin);

// Splits the bytes of a section into its fatbins, which may have zero padding between them.
std::vector<std::string_view> split_fatbins(std::string_view bytes);

// Returns the fatbins of a host ELF file. For an object file, this includes the fatbins of
// relocatable code that still needs the device link. In other files, such fatbins are left over
// from that link, and are skipped.
std::vector<std::string_view> fatbins_in(const Elf& host_file);

// Returns the sections in which a program may keep fatbins as plain data, to load them by itself.
std::vector<std::string_view> data_sections_of(const Elf& host_file);
// Returns the first fatbin that starts within the first `window` bytes, or nullopt. Never throws.
std::optional<std::string_view> find_fatbin(std::string_view bytes, size_t window);

// Returns the members of an `ar` archive, including the archive's own symbol and name tables.
std::vector<std::string_view> members_of(std::string_view archive);

}  // namespace kiln
