// Whole reads and writes that throw nothing into the program.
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

// Of a regular file, from its start.
inline std::optional<std::string> contents_of(int descriptor) {
  struct stat status {};
  if (::fstat(descriptor, &status) != 0) return std::nullopt;
  std::string bytes(status.st_size, '\0');
  if (::pread(descriptor, bytes.data(), bytes.size(), 0) != status.st_size) return std::nullopt;
  return bytes;
}

}  // namespace kiln::guest
