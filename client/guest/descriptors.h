// Helpers that read or write all the bytes of a file. They report I/O errors by their result, since
// no exception may reach the program.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <string>
#include <string_view>

namespace kiln::guest {

inline bool write_fully(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor, bytes.data(), bytes.size()));
    if (count <= 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

// Returns the whole content of a regular file, from offset 0, or nullopt if it cannot be read.
inline std::optional<std::string> contents_of(int descriptor) {
  struct stat status {};
  if (::fstat(descriptor, &status) != 0) return std::nullopt;
  std::string bytes(status.st_size, '\0');
  if (::pread(descriptor, bytes.data(), bytes.size(), 0) != status.st_size) return std::nullopt;
  return bytes;
}

}  // namespace kiln::guest
