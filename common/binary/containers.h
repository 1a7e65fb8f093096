// The files that hold images of GPU code: fatbins, host objects and libraries, and archives of
// objects. Each result points into the bytes given. Anything malformed throws MalformedElf.
#pragma once

#include <string_view>
#include <vector>

#include "common/binary/elf.h"
#include "common/launch/target.h"

namespace kiln {

struct FatbinImage {
  // kUnknown also stands for a known kind in a compression that is not known.
  enum class Kind { kPtx, kCubin, kLtoIr, kUnknown };
  enum class Packing { kNone, kLz4, kZstd };

  Kind kind = Kind::kUnknown;
  // Virtual for PTX.
  Target target;
  Packing packing = Packing::kNone;
  std::string_view stored;
  uint64_t unpacked_bytes = 0;
  // The image's place in the unpacked bytes. With nvcc's --concat, several images share them.
  uint64_t offset = 0;
  uint64_t size = 0;
  // For kUnknown, such as "kind 0x80".
  std::string description;

  // Whether a driver can load it.
  bool is_code() const { return kind == Kind::kPtx || kind == Kind::kCubin; }
};

// Of the first fatbin in the bytes.
std::vector<FatbinImage> images_in(std::string_view fatbin);

// Fatbins follow each other in a section, with zeros between them.
std::vector<std::string_view> split_fatbins(std::string_view bytes);

// In an object, those of code that awaits the device link too. Elsewhere they are left-overs of it.
std::vector<std::string_view> fatbins_in(const Elf& host_file);

// The sections in which a program may keep fatbins as plain data, to load them by itself.
std::vector<std::string_view> data_sections_of(const Elf& host_file);
// The fatbin that starts first in the leading `window` bytes, or nothing. Never throws.
std::optional<std::string_view> find_fatbin(std::string_view bytes, size_t window);

// Of an `ar` file, with its own tables.
std::vector<std::string_view> members_of(std::string_view archive);

}  // namespace kiln
