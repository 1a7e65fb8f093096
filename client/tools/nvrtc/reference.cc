// The reference compile of `kiln run --verify`: one compile by the real library, on the real disk,
// with no PCH and none of the daemon's code. It differs from any other caller of NVRTC in only two
// ways: the daemon's made-up folders lead to the real folders, and the clock can be put forward.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "client/guest/protocol.h"
#include "common/nvrtc/library.h"

namespace kiln::cli {
namespace {

// While this is null, as in the helper's other modes, the functions below change nothing.
const protocol::Message* current_job = nullptr;

// The job has a `real_folder` for each made-up `seen_folder`.
std::string on_disk(std::string_view path) {
  if (current_job == nullptr) return std::string(path);
  const std::vector<std::string> seen = current_job->texts("seen_folder");
  for (size_t i = 0; i < seen.size(); ++i) {
    if (path == seen[i] || path.starts_with(seen[i] + "/"))
      return current_job->texts("real_folder").at(i) + std::string(path.substr(seen[i].size()));
  }
  return std::string(path);
}

FILE* open_real_stream(const char* path, const char* mode) {
  static const auto next = reinterpret_cast<decltype(&::fopen)>(::dlsym(RTLD_NEXT, "fopen"));
  return next(on_disk(path).c_str(), mode);
}

int describe_real_file(const char* path, struct stat* status, int flags) {
  return ::fstatat(AT_FDCWD, on_disk(path).c_str(), status, flags);
}

}  // namespace

// The label gives libc's name without clashing with how its headers declare that name.
#define KILN_REDIRECT(symbol, result, parameters, value)                                 \
  [[gnu::visibility("default")]] result redirected_##symbol parameters __asm__(#symbol); \
  result redirected_##symbol parameters { return value; }

KILN_REDIRECT(fopen, FILE*, (const char* path, const char* mode), open_real_stream(path, mode))
KILN_REDIRECT(fopen64, FILE*, (const char* path, const char* mode), open_real_stream(path, mode))
KILN_REDIRECT(open, int, (const char* path, int flags, mode_t mode),
              ::openat(AT_FDCWD, on_disk(path).c_str(), flags, mode))
KILN_REDIRECT(stat, int, (const char* path, struct stat* out), describe_real_file(path, out, 0))
KILN_REDIRECT(stat64, int, (const char* path, struct stat* out), describe_real_file(path, out, 0))
KILN_REDIRECT(__xstat, int, (int, const char* path, struct stat* out),
              describe_real_file(path, out, 0))
KILN_REDIRECT(__xstat64, int, (int, const char* path, struct stat* out),
              describe_real_file(path, out, 0))
KILN_REDIRECT(lstat, int, (const char* path, struct stat* out),
              describe_real_file(path, out, AT_SYMLINK_NOFOLLOW))
KILN_REDIRECT(__lxstat, int, (int, const char* path, struct stat* out),
              describe_real_file(path, out, AT_SYMLINK_NOFOLLOW))

[[gnu::visibility("default")]] time_t shifted_time(time_t* out) __asm__("time");
time_t shifted_time(time_t* out) {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  if (current_job != nullptr) now.tv_sec += current_job->number("seconds_ahead");
  if (out != nullptr) *out = now.tv_sec;
  return now.tv_sec;
}

wire::Writer answer_as_nvrtc(const protocol::Message& job) {
  wire::Reader encoded(job.text("call"));
  const NvrtcCall call = read_call(encoded);
  if (::chdir(call.working_directory.c_str()) != 0) throw_errno("no working directory");
  ::setenv("PWD", call.working_directory.c_str(), 1);
  const NvrtcLibrary builtins(job.text("builtins"));
  const NvrtcLibrary nvrtc(job.text("library"));
  current_job = &job;
  wire::Writer output;
  write_output(output, nvrtc.compile(call));
  return output;
}

}  // namespace kiln::cli
