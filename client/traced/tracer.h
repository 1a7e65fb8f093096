// The file that the tracer appends to, in each process of one compile: records, each followed by
// its text. It never outlives a compile, so it has no version.
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <string_view>

namespace kiln::traced {

// Holds the path of that file. The names of the other variables start with the same words.
constexpr const char* kTraceVariable = "KILN_TRACE";
// Set in a tool that runs as it is, so that the compilers which it starts are not taken over.
constexpr const char* kUntracedVariable = "KILN_TRACE_NOTHING";
constexpr const char* kTraceName = "trace";
// These hold the paths of the two outputs. The tools write them beside the trace instead, under
// the names that follow, where no old file and no other process can get in the way.
constexpr const char* kOutputVariable = "KILN_TRACE_OUTPUT";
constexpr const char* kDepfileVariable = "KILN_TRACE_DEPFILE";
constexpr const char* kOutputName = "output";
constexpr const char* kDepfileName = "depfile";
// These hold a ProcessTool's lists of programs, with a slash on both sides of each name, and an
// Invocation's names of the source. All but the first are set only where they apply.
constexpr const char* kOutputWritersVariable = "KILN_TRACE_OUTPUT_WRITERS";
constexpr const char* kPathRecordersVariable = "KILN_TRACE_PATH_RECORDERS";
constexpr const char* kTimeRecordersVariable = "KILN_TRACE_TIME_RECORDERS";
constexpr const char* kSourceNameVariable = "KILN_TRACE_SOURCE_NAME";
constexpr const char* kLinkNameVariable = "KILN_TRACE_LINK_NAME";

// As getenv, which the tracer stands in for, but it leaves no record.
char* variable_in_tracer(std::string_view name);

// Shows whether a regular file has changed where its stamp does not, as after a write through mmap.
// It calls nothing that the tracer stands in for. A shared library is not read, and gives 0.
inline uint64_t checksum_of(const char* path) {
  const long file = ::syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return 0;
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  uint64_t checksum = 0;
  char block[16384];
  for (long size = 0; (size = ::syscall(SYS_read, file, block, sizeof block)) > 0;) {
    if (checksum == 0 && size > EI_NIDENT && std::memcmp(block, ELFMAG, SELFMAG) == 0 &&
        block[EI_NIDENT] == ET_DYN)
      break;
    checksum = checksum * kOddMultiplier +
               std::hash<std::string_view>()({block, static_cast<size_t>(size)});
  }
  ::syscall(SYS_close, file);
  return checksum;
}

// Tells whether a file has changed since. All fields are zero for a file that is absent.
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
    // For the first eight kinds the text is a path, and there is a stamp.
    kStarted,
    kLibrary,
    kExecuted,
    kOpened,
    kProbed,
    // The path was given to realpath.
    kResolved,
    kListed,
    kWritten,
    // The text is one argument of the process.
    kArgument,
    kVariable,
    // The options of GCC's driver, with response files read, as it quotes them for its children.
    kDriverOptions,
    // Some file is not whole, although the tool may not have noticed.
    kWriteFailed,
    // A front end asks for the local time only to expand __DATE__, __TIME__ or __TIMESTAMP__.
    kLocalTime,
    // After this call, relative paths cannot be followed.
    kLeftFolder,
  };

  Kind kind;
  int32_t process;
  uint64_t text_size;
  FileStamp stamp;
  // Set for a regular file that was opened for reading.
  uint64_t checksum;
};

}  // namespace kiln::traced
