// The file that the tracer appends to, in each process under one nvcc: records, each followed by
// its text. It never outlives a compile, so it has no version.
#pragma once

#include <sys/stat.h>

#include <cstdint>

namespace kiln::nvcc {

// Holds the path of that file.
constexpr const char* kTraceVariable = "KILN_TRACE";
// Holds what the front ends hash into the names of internal symbols, in place of the source's path.
constexpr const char* kSeedVariable = "KILN_TRACE_SEED";

// Tells whether a file has changed since. All zero for one that is absent.
struct FileStamp {
  static FileStamp of(const struct stat& status) {
    // A folder's size and time change with each temporary file.
    if (!S_ISREG(status.st_mode)) return {status.st_mode & S_IFMT};
    return {S_IFREG, status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  }
  bool operator==(const FileStamp&) const = default;

  uint64_t type = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t changed_seconds = 0;
  int64_t changed_nanoseconds = 0;
};

struct TraceRecord {
  enum Kind : uint32_t {
    // For these the text is a path, and there is a stamp.
    kStarted,
    kLibrary,
    kExecuted,
    kOpened,
    kProbed,
    kListed,
    kWritten,
    // The text is one argument of the process.
    kArgument,
    kVariable,
    // GCC calls asctime for __TIMESTAMP__ alone.
    kFormattedTime,
    // After this call, relative paths cannot be followed.
    kLeftFolder,
  };

  Kind kind;
  int32_t process;
  uint64_t text_size;
  FileStamp stamp;
};

}  // namespace kiln::nvcc
