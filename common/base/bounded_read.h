// Whole-file reads with a limit, for files that a user names. Such a file may be huge, or be a
// pipe or a device that never ends.
#pragma once

#include <system_error>

#include "common/base/files.h"

namespace kiln {

class FileTooLarge : public std::system_error {
 public:
  FileTooLarge(const fs::path& path, uint64_t size, uint64_t max_bytes);

  // For a pipe or a device, this is the number of bytes that were read before giving up.
  uint64_t size() const { return size_; }

 private:
  uint64_t size_;
};

// These throw FileTooLarge for more than `max_bytes`, and std::system_error for other failures.
// A regular file that is too large is refused before any of it is read.
std::string read_file(const fs::path& path, uint64_t max_bytes);
std::string read_all(int fd, const fs::path& path, uint64_t max_bytes);

}  // namespace kiln
