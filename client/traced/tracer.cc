// Preloaded into a process tool and all that it starts, to write down what they depend on. It runs
// between vfork and exec too, so it allocates nothing and takes no lock.
#include <dirent.h>
#include <dlfcn.h>
#include <link.h>
#include <spawn.h>
#include <stdio_ext.h>
#include <sys/uio.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <ctime>
#include <utility>

#include "client/traced/programs.h"
#include "client/traced/tracer.h"

namespace kiln::traced {

char* variable_in_tracer(std::string_view name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name.data(), name.size()) == 0 && (*entry)[name.size()] == '=')
      return *entry + name.size() + 1;
  }
  return nullptr;
}

namespace {

std::string_view own_name() { return program_invocation_short_name; }

// The path ends with a slash.
std::string_view scratch_folder() {
  const char* trace = variable_in_tracer(kTraceVariable);
  const std::string_view path = trace == nullptr ? "/nowhere/" : trace;
  return path.substr(0, path.rfind('/') + 1);
}

bool is_in_scratch(std::string_view path) { return path.starts_with(scratch_folder()); }

// Whether the variable lists this program.
bool is_listed_in(const char* variable) {
  char name[NAME_MAX];
  std::snprintf(name, sizeof name, "/%s/", program_invocation_short_name);
  const char* list = variable_in_tracer(variable);
  return list != nullptr && std::strstr(list, name) != nullptr;
}

bool makes_host_code() {
  return is_front_end(own_name()) || is_clang(own_name()) || is_assembler(own_name());
}

// Under --base-dir, the tools that write paths into their output do not learn where they run.
bool hides_location() {
  return variable_in_tracer(kPathRecordersVariable) != nullptr &&
         (makes_host_code() || is_listed_in(kPathRecordersVariable));
}

// The path to write in place of `path`. If the two differ, the result is kept in `buffer`.
const char* redirected(const char* path, char (&buffer)[PATH_MAX]) {
  const bool writes_outputs =
      makes_host_code() || is_linker(own_name()) || is_listed_in(kOutputWritersVariable);
  if (path == nullptr || *path == '\0' || !writes_outputs) return path;
  for (const auto& [holder, name] :
       {std::pair(kOutputVariable, kOutputName), std::pair(kDepfileVariable, kDepfileName)}) {
    if (variable_in_tracer(holder) == nullptr || std::strcmp(variable_in_tracer(holder), path) != 0)
      continue;
    const std::string_view folder = scratch_folder();
    std::snprintf(buffer, PATH_MAX, "%.*s%s", static_cast<int>(folder.size()), folder.data(), name);
    return buffer;
  }
  return path;
}

int status_at(int folder, const char* path, void* status, int flags) {
  return static_cast<int>(::syscall(SYS_newfstatat, folder, path, status, flags));
}

int open_trace() {
  const char* path = variable_in_tracer(kTraceVariable);
  const auto low =
      static_cast<int>(::syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CLOEXEC));
  // Out of the way of a shell's redirections.
  const int high = ::fcntl(low, F_DUPFD_CLOEXEC, 200);
  if (high < 0) return low;
  ::syscall(SYS_close, low);
  return high;
}

void note(TraceRecord::Kind kind, const char* text) {
  const int saved = errno;
  static const int trace = open_trace();
  TraceRecord record{kind, ::getpid(), std::strlen(text), {}, 0};
  struct stat status {};
  if (kind < TraceRecord::kArgument && status_at(AT_FDCWD, text, &status, 0) == 0)
    record.stamp = FileStamp::of(status);
  if (kind == TraceRecord::kOpened && record.stamp.type == S_IFREG && !is_in_scratch(text))
    record.checksum = checksum_of(text);
  const iovec pieces[] = {{&record, sizeof record}, {const_cast<char*>(text), record.text_size}};
  // A trace with a gap, as on a full disk, must not pass for a whole one.
  if (::syscall(SYS_writev, trace, pieces, 2) !=
      static_cast<long>(sizeof record + record.text_size))
    ::syscall(SYS_unlinkat, AT_FDCWD, variable_in_tracer(kTraceVariable), 0);
  errno = saved;
}

void note_at(TraceRecord::Kind kind, int folder, const char* path) {
  if (path == nullptr || *path == '\0') return;
  note(folder == AT_FDCWD || *path == '/' ? kind : TraceRecord::kLeftFolder, path);
}

// Records a failed write, since some tools ignore the failure and exit successfully with half a
// file.
long checked_write(long result, size_t wanted = 0) {
  const bool failed = result < 0
                          ? errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO
                          : static_cast<size_t>(result) < wanted;
  if (failed) note(TraceRecord::kWriteFailed, "");
  return result;
}

// The tracer cannot see libc's own search of PATH, so the search is repeated here.
void note_program(const char* name) {
  if (std::strchr(name, '/') != nullptr) return note(TraceRecord::kExecuted, name);
  for (const char* rest = variable_in_tracer("PATH"); rest != nullptr;) {
    const char* end = ::strchrnul(rest, ':');
    char path[PATH_MAX];
    std::snprintf(path, sizeof path, "%.*s%s/%s", static_cast<int>(end - rest), rest,
                  end == rest ? "." : "", name);
    if (::syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0)
      return note(TraceRecord::kExecuted, path);
    note(TraceRecord::kProbed, path);
    rest = *end == '\0' ? nullptr : end + 1;
  }
}

int traced_open(int folder, const char* path, int flags, mode_t mode) {
  const bool writes = (flags & O_ACCMODE) != O_RDONLY;
  note_at(writes ? TraceRecord::kWritten : TraceRecord::kOpened, folder, path);
  char buffer[PATH_MAX];
  if (writes) path = redirected(path, buffer);
  return static_cast<int>(checked_write(::syscall(SYS_openat, folder, path, flags, mode)));
}

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

template <class... Rest>
FILE* traced_stream(const char* function, const char* path, const char* mode, Rest... rest) {
  const bool writes = std::strpbrk(mode, "wa+") != nullptr;
  note_at(writes ? TraceRecord::kWritten : TraceRecord::kOpened, AT_FDCWD, path);
  char buffer[PATH_MAX];
  if (writes) path = redirected(path, buffer);
  FILE* stream = next<FILE*(const char*, const char*, Rest...)>(function)(path, mode, rest...);
  checked_write(stream == nullptr ? -1 : 0);
  return stream;
}

int traced_status(int folder, const char* path, void* status, int flags) {
  note_at(TraceRecord::kProbed, folder, path);
  const int result = status_at(folder, path, status, flags);
  // In line information, a time of 0 means that it is unknown.
  if (result == 0 && is_listed_in(kTimeRecordersVariable))
    static_cast<struct stat*>(status)->st_mtim = {};
  return result;
}

// The scratch folder may be on another file system, where renaming would fail.
int move_by_copying(const char* from, const char* to) {
  const long source = ::syscall(SYS_openat, AT_FDCWD, from, O_RDONLY | O_CLOEXEC);
  const long copy = ::syscall(SYS_openat, AT_FDCWD, to, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  long count = 0;
  while ((count = ::syscall(SYS_sendfile, copy, source, nullptr, INT_MAX)) > 0) continue;
  if (count < 0 || ::syscall(SYS_close, copy) != 0) note(TraceRecord::kWriteFailed, "");
  ::syscall(SYS_close, source);
  return static_cast<int>(::syscall(SYS_unlinkat, AT_FDCWD, from, 0));
}

void note_libraries() {
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void*) {
        if (std::strchr(library->dlpi_name, '/') != nullptr)
          note(TraceRecord::kLibrary, library->dlpi_name);
        return 0;
      },
      nullptr);
}

[[gnu::destructor]] void finish_tracing() {
  checked_write(std::fflush(nullptr));
  note_libraries();
}

[[gnu::constructor]] void start_tracing(int count, char** arguments) {
  char program[PATH_MAX] = {};
  ::syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1);
  note(TraceRecord::kStarted, program);
  // Some programs end without running their destructors.
  note_libraries();
  if (const char* options = variable_in_tracer("COLLECT_GCC_OPTIONS"))
    note(TraceRecord::kDriverOptions, options);
  for (int i = 1; i < count; ++i) note(TraceRecord::kArgument, arguments[i]);
}

}  // namespace

// Each function has libc's name only in the object file, so it need not match the declaration in
// libc's headers, which differs with each release and with fortification.
#define KILN_TRACED(result, name, parameters)                                \
  [[gnu::visibility("default")]] result traced_##name parameters asm(#name); \
  result traced_##name parameters
// On the machines that CUDA runs on, `name` and `name`64 are the same function.
#define KILN_TRACED_64(result, name, parameters, body) \
  KILN_TRACED(result, name, parameters) body KILN_TRACED(result, name##64, parameters) body

// On those machines a variadic argument is passed like any other. The kernel ignores the mode
// unless it creates a file.
KILN_TRACED_64(int, open, (const char* path, int flags, mode_t mode),
               { return traced_open(AT_FDCWD, path, flags, mode); })
KILN_TRACED_64(int, openat, (int folder, const char* path, int flags, mode_t mode),
               { return traced_open(folder, path, flags, mode); })
KILN_TRACED(int, __open_2, (const char* path, int flags)) { return traced_open64(path, flags, 0); }
KILN_TRACED(int, __open64_2, (const char* path, int flags)) { return traced___open_2(path, flags); }

KILN_TRACED_64(FILE*, fopen, (const char* path, const char* mode),
               { return traced_stream("fopen64", path, mode); })
KILN_TRACED_64(FILE*, freopen, (const char* path, const char* mode, FILE* stream),
               { return traced_stream("freopen64", path, mode, stream); })

KILN_TRACED(ssize_t, write, (int file, const void* bytes, size_t size)) {
  return checked_write(::syscall(SYS_write, file, bytes, size), size);
}
KILN_TRACED(ssize_t, writev, (int file, const iovec* pieces, int count)) {
  return checked_write(::syscall(SYS_writev, file, pieces, count));
}
KILN_TRACED(int, close, (int file)) {
  return static_cast<int>(checked_write(::syscall(SYS_close, file)));
}
KILN_TRACED(int, fclose, (FILE * stream)) {
  if (::__fwritable(stream) != 0 && std::ferror(stream) != 0) note(TraceRecord::kWriteFailed, "");
  return static_cast<int>(checked_write(next<int(FILE*)>("fclose")(stream)));
}

KILN_TRACED_64(int, stat, (const char* path, void* status),
               { return traced_status(AT_FDCWD, path, status, 0); })
KILN_TRACED_64(int, lstat, (const char* path, void* status),
               { return traced_status(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW); })
KILN_TRACED_64(int, fstatat, (int folder, const char* path, void* status, int flags),
               { return traced_status(folder, path, status, flags); })
// What programs built before glibc 2.33 call.
KILN_TRACED_64(int, __xstat, (int, const char* path, void* status),
               { return traced_status(AT_FDCWD, path, status, 0); })
KILN_TRACED_64(int, __lxstat, (int, const char* path, void* status),
               { return traced_status(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW); })
KILN_TRACED_64(int, __fxstatat, (int, int folder, const char* path, void* status, int flags),
               { return traced_status(folder, path, status, flags); })

KILN_TRACED(int, access, (const char* path, int mode)) {
  note_at(TraceRecord::kProbed, AT_FDCWD, path);
  return static_cast<int>(::syscall(SYS_faccessat, AT_FDCWD, path, mode));
}
KILN_TRACED(int, faccessat, (int folder, const char* path, int mode, int flags)) {
  note_at(TraceRecord::kProbed, folder, path);
  return next<int(int, const char*, int, int)>("faccessat")(folder, path, mode, flags);
}
KILN_TRACED(int, eaccess, (const char* path, int mode)) {
  return traced_faccessat(AT_FDCWD, path, mode, AT_EACCESS);
}
KILN_TRACED(ssize_t, readlink, (const char* path, char* target, size_t size)) {
  note_at(TraceRecord::kProbed, AT_FDCWD, path);
  return ::syscall(SYS_readlinkat, AT_FDCWD, path, target, size);
}
KILN_TRACED(char*, realpath, (const char* path, char* resolved)) {
  note_at(TraceRecord::kResolved, AT_FDCWD, path);
  return next<char*(const char*, char*)>("realpath")(path, resolved);
}
KILN_TRACED(char*, __realpath_chk, (const char* path, char* resolved, size_t)) {
  return traced_realpath(path, resolved);
}
KILN_TRACED(DIR*, opendir, (const char* path)) {
  note_at(TraceRecord::kListed, AT_FDCWD, path);
  return next<DIR*(const char*)>("opendir")(path);
}
KILN_TRACED(int, chdir, (const char* path)) {
  note(TraceRecord::kLeftFolder, path);
  return static_cast<int>(::syscall(SYS_chdir, path));
}
KILN_TRACED(int, rename, (const char* from, const char* to)) {
  note_at(TraceRecord::kWritten, AT_FDCWD, to);
  char buffer[PATH_MAX];
  if (redirected(to, buffer) != to) return move_by_copying(from, buffer);
  return next<int(const char*, const char*)>("rename")(from, to);
}
// Intermediate files lie beside the trace. They stay, since they show what the output holds.
KILN_TRACED(int, unlink, (const char* path)) {
  if (is_in_scratch(path)) return 0;
  return static_cast<int>(::syscall(SYS_unlinkat, AT_FDCWD, path, 0));
}

KILN_TRACED(int, execve, (const char* path, char* const* arguments, char* const* variables)) {
  note(TraceRecord::kExecuted, path);
  return static_cast<int>(::syscall(SYS_execve, path, arguments, variables));
}
KILN_TRACED(int, execv, (const char* path, char* const* arguments)) {
  return traced_execve(path, arguments, environ);
}
KILN_TRACED(int, execvp, (const char* name, char* const* arguments)) {
  note_program(name);
  return ::execvpe(name, arguments, environ);
}
using Spawn = int(pid_t*, const char*, void*, void*, char**, char**);
KILN_TRACED(int, posix_spawn,
            (pid_t * pid, const char* path, void* actions, void* settings, char** arguments,
             char** variables)) {
  note(TraceRecord::kExecuted, path);
  return next<Spawn>("posix_spawn")(pid, path, actions, settings, arguments, variables);
}
KILN_TRACED(int, posix_spawnp,
            (pid_t * pid, const char* name, void* actions, void* settings, char** arguments,
             char** variables)) {
  note_program(name);
  return next<Spawn>("posix_spawnp")(pid, name, actions, settings, arguments, variables);
}

// A plugin may be gone by the time that the process ends.
KILN_TRACED(int, dlclose, (void* library)) {
  note_libraries();
  return next<int(void*)>("dlclose")(library);
}

KILN_TRACED(char*, getenv, (const char* name)) {
  note(TraceRecord::kVariable, name);
  return std::strcmp(name, "PWD") == 0 && hides_location() ? nullptr : variable_in_tracer(name);
}
KILN_TRACED(char*, getcwd, (char* buffer, size_t size)) {
  char* found = next<char*(char*, size_t)>("getcwd")(buffer, size);
  if (found != nullptr && hides_location()) std::memcpy(found, ".", sizeof ".");
  return found;
}
KILN_TRACED(tm*, localtime, (const time_t* time)) {
  note(TraceRecord::kLocalTime, "");
  return next<tm*(const time_t*)>("localtime")(time);
}

}  // namespace kiln::traced
