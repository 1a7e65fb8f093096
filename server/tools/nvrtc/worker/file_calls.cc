#include "server/tools/nvrtc/worker/file_calls.h"

#include <fcntl.h>
#include <stdio_ext.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <unordered_map>

#include "common/base/path_text.h"
#include "common/ipc/wire.h"
#include "server/run/worker/define_libc.h"
#include "server/tools/nvrtc/worker/protocol.h"

namespace kiln::worker {
namespace {

struct File {
  // S_IFREG, S_IFDIR, or 0 for what is absent.
  uint64_t type = 0;
  uint64_t inode = 0;
  uint64_t modified = 0;
  std::string text;
  // The daemon hears of an attempt to open what seems absent, since it may have to refuse that.
  bool opened = false;
};

struct Served {
  FileSetting setting;
  std::unordered_map<std::string, File> files;
};

Served& served() {
  static Served instance;
  return instance;
}

template <class Result>
Result fail_with(int error, Result result) {
  errno = error;
  return result;
}

bool is_pch(const char* path) {
  return served().setting.pch >= 0 && std::strcmp(path, kPchPath) == 0;
}

// NVRTC backs its PCH heap with private mappings of a sparse temporary file. /dev/zero gives the
// same zeros, with no disk and no copy.
int zeros = -1;

// TMPDIR is not set in a worker. Since 13.1 the name is a pattern for mkstemp.
bool is_heap_file(std::string_view path) {
  constexpr std::string_view kStem = "/tmp/edg";
  return path.starts_with(kStem) &&
         path.find_first_not_of("0123456789_.X", kStem.size()) == std::string_view::npos;
}

// Since 13.1, NVRTC puts the working directory before a relative path. Where that is made up, the
// daemon must see the relative path, which it anchors for each caller.
const char* as_spelt(const char* path) {
  const size_t length = std::strlen(kNowhere);
  const bool made_up = std::strncmp(path, kNowhere, length) == 0 && path[length] == '/';
  return made_up ? path + length + 1 : path;
}

File* look_up(const char* path, bool opening) {
  const int socket = served().setting.socket;
  const auto [entry, is_new] = served().files.try_emplace(path);
  File& file = entry->second;
  if (socket >= 0 && (is_new || (opening && file.type == 0 && !file.opened))) {
    try {
      wire::Writer().number(kQuestion).number(opening).text(path).send(socket);
      wire::Reader answer = wire::Reader::expect(socket);
      file = {answer.number(), answer.number(), answer.number(), answer.text(), opening};
    } catch (const std::exception&) {
      // Going on would make a lost header look like a missing one.
      ::_exit(1);
    }
  }
  return file.type != 0 ? &file : nullptr;
}

int describe(const char* path, struct stat* status) {
  if (is_pch(path)) return ::fstat(served().setting.pch, status);
  path = as_spelt(path);
  const std::vector<std::string>& unasked = served().setting.unasked;
  const bool skip =
      !served().files.contains(path) &&
      (is_heap_file(path) || std::find(unasked.begin(), unasked.end(), path) != unasked.end());
  const File* file = skip ? nullptr : look_up(path, false);
  if (file == nullptr) return fail_with(ENOENT, -1);
  *status = {};
  status->st_dev = 1;
  status->st_ino = file->inode;
  status->st_mode = static_cast<mode_t>(file->type) | 0555U;
  status->st_nlink = 1;
  // Only ptxas reads these two, for line information. The daemon gives a time only for a file on
  // disk, and for an in-memory header the real library finds neither.
  status->st_size = file->modified != 0 ? static_cast<off_t>(file->text.size()) : 0;
  status->st_mtime = static_cast<time_t>(file->modified);
  return 0;
}

int open_pch() {
  ::lseek(served().setting.pch, 0, SEEK_SET);
  return ::dup(served().setting.pch);
}

FILE* open_stream(const char* path, const char* mode) {
  if (is_pch(path)) return ::fdopen(open_pch(), mode);
  if (mode[0] != 'r' || std::strchr(mode, '+') != nullptr) {
    return is_heap_file(path) ? ::fdopen(::dup(zeros), mode) : fail_with<FILE*>(EACCES, nullptr);
  }
  File* file = look_up(as_spelt(path), true);
  if (file == nullptr || file->type != S_IFREG) return fail_with<FILE*>(ENOENT, nullptr);
  FILE* stream = ::fmemopen(file->text.data(), file->text.size(), "r");
  // NVRTC reads a character at a time, on one thread.
  if (stream != nullptr) ::__fsetlocking(stream, FSETLOCKING_BYCALLER);
  return stream;
}

int open_descriptor(const char* path) { return is_pch(path) ? open_pch() : fail_with(ENOENT, -1); }

char* copy_out(const std::string& text, char* buffer, size_t size) {
  if (buffer == nullptr) return ::strdup(text.c_str());
  if (text.size() >= size) return fail_with<char*>(ERANGE, nullptr);
  return static_cast<char*>(std::memcpy(buffer, text.c_str(), text.size() + 1));
}

// Such as "Fri Dec 25 16:53:02 2026".
char* time_as_text(const time_t* time) {
  static char text[32];
  if (::ctime_r(time, text) == nullptr) return nullptr;
  for (char* c = text; served().setting.other_clock && *c != '\0'; ++c) {
    if (*c >= '0' && *c <= '9') *c = static_cast<char>('0' + (*c - '0' + 5) % 10);
    if (*c >= 'A') *c = 'X';
  }
  return text;
}

}  // namespace

void prepare_file_calls() { zeros = ::openat(AT_FDCWD, "/dev/zero", O_RDWR | O_CLOEXEC); }

void begin_compile(FileSetting setting) { served() = {std::move(setting), {}}; }

KILN_DEFINE_LIBC(fopen, FILE*, (const char* path, const char* mode), open_stream(path, mode))
KILN_DEFINE_LIBC(fopen64, FILE*, (const char* path, const char* mode), open_stream(path, mode))
KILN_DEFINE_LIBC(open, int, (const char* path), open_descriptor(path))
KILN_DEFINE_LIBC(open64, int, (const char* path), open_descriptor(path))
KILN_DEFINE_LIBC(stat, int, (const char* path, struct stat* out), describe(path, out))
KILN_DEFINE_LIBC(stat64, int, (const char* path, struct stat* out), describe(path, out))
KILN_DEFINE_LIBC(lstat, int, (const char* path, struct stat* out), describe(path, out))
KILN_DEFINE_LIBC(__xstat, int, (int, const char* path, struct stat* out), describe(path, out))
KILN_DEFINE_LIBC(__xstat64, int, (int, const char* path, struct stat* out), describe(path, out))
KILN_DEFINE_LIBC(__lxstat, int, (int, const char* path, struct stat* out), describe(path, out))
KILN_DEFINE_LIBC(mkstemp, int, (char* pattern),
                 is_heap_file(pattern) ? ::dup(zeros) : fail_with(EACCES, -1))
KILN_DEFINE_LIBC(ctime, char*, (const time_t* time), time_as_text(time))
KILN_DEFINE_LIBC(access, int, (), fail_with(ENOENT, -1))
KILN_DEFINE_LIBC(opendir, void*, (), fail_with<void*>(ENOENT, nullptr))
KILN_DEFINE_LIBC(realpath, char*, (), fail_with<char*>(ENOENT, nullptr))
KILN_DEFINE_LIBC(unlink, int, (const char* path),
                 is_pch(path) || is_heap_file(path) ? 0 : fail_with(EACCES, -1))
KILN_DEFINE_LIBC(remove, int, (const char* path), is_pch(path) ? 0 : fail_with(EACCES, -1))
KILN_DEFINE_LIBC(getcwd, char*, (char* buffer, size_t size),
                 copy_out(served().setting.working_directory, buffer, size))

}  // namespace kiln::worker
