// Reads a file's status, also called its stamp: its identity, size and times. This is also the one
// place that decides whether an unchanged stamp proves that the content is unchanged.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

namespace kiln {

struct FileStatus {
  bool operator==(const FileStatus&) const = default;

  // A number that no other mount has had since the machine started. It is 0 before Linux 6.8.
  uint64_t mount = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t modified_seconds = 0;
  int64_t changed_seconds = 0;
  uint32_t modified_nanoseconds = 0;
  uint32_t changed_nanoseconds = 0;
  uint32_t mode = 0;
  uint32_t has_birth_time = 0;
};

// These work like lstat and fstat, but force a file system that caches attributes to refresh them.
// They return 0 on success, and otherwise the value of errno.
int read_status(const char* path, FileStatus& status);
int read_status(int descriptor, FileStatus& status);

// These return a number that is equal for two paths exactly when the paths name the same file.
uint64_t identity_of(const FileStatus& status);
uint64_t identity_of(const struct stat& status);

// Returns true if, until the machine restarts, any file whose status is `status` has the content
// that `descriptor` gives after this call. Otherwise the file must be read each time. This may
// write the file's dirty pages to disk.
bool make_stamp_reliable(int descriptor, const FileStatus& status);

// Returns a string that changes when the machine restarts.
const std::string& boot_id();

}  // namespace kiln
