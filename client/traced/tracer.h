// The format of the trace file, and the variables that configure the tracer. The tracer is a
// library that is preloaded into each process of one compile. It appends records to the file, each
// followed by its text. The file never outlives the compile, so the format has no version.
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

// This variable holds the trace file's path. Its name is a prefix of the other variables' names.
constexpr const char* kTraceVariable = "KILN_TRACE";
// This variable is set in a tool that runs without Kiln, so that the compilers which the tool
// starts are not taken over either.
constexpr const char* kUntracedVariable = "KILN_TRACE_NOTHING";
constexpr const char* kTraceName = "trace";
// These variables hold the paths of the output and the depfile. The tracer redirects writes of
// those files to kOutputName and kDepfileName beside the trace, where no old file and no other
// process can interfere.
constexpr const char* kOutputVariable = "KILN_TRACE_OUTPUT";
constexpr const char* kDepfileVariable = "KILN_TRACE_DEPFILE";
constexpr const char* kOutputName = "output";
constexpr const char* kDepfileName = "depfile";
// The first three variables hold a ProcessTool's lists of programs, with a slash on both sides of
// each name. The last two hold an Invocation's `source_name` and `link_name`. All but the first are
// set only where they apply.
constexpr const char* kOutputWritersVariable = "KILN_TRACE_OUTPUT_WRITERS";
constexpr const char* kPathRecordersVariable = "KILN_TRACE_PATH_RECORDERS";
constexpr const char* kTimeRecordersVariable = "KILN_TRACE_TIME_RECORDERS";
constexpr const char* kSourceNameVariable = "KILN_TRACE_SOURCE_NAME";
constexpr const char* kLinkNameVariable = "KILN_TRACE_LINK_NAME";

// Works like getenv, which the tracer intercepts, but leaves no record in the trace.
char* variable_in_tracer(std::string_view name);

// Returns a checksum of a regular file's content. It reveals changes that the FileStamp misses,
// such as a write through mmap. Returns 0 for a shared library, which is not read, and for a file
// that cannot be opened. It calls no function that the tracer intercepts.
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

// A file's metadata, for detecting whether the file changes later. All fields are zero for a file
// that is absent.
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
    // A write failed, so some file is incomplete, although the tool may not have noticed.
    kWriteFailed,
    // A front end asks for the local time only to expand __DATE__, __TIME__ or __TIMESTAMP__.
    kLocalTime,
    // The process changed its working directory, or used a path relative to another folder.
    // Relative paths in the trace can then no longer be resolved.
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
