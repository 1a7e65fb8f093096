#include <fcntl.h>
#include <sys/xattr.h>

#include <chrono>
#include <climits>
#include <csignal>
#include <cstdio>

#include "client/guest/descriptors.h"
#include "client/traced/drop_in.h"
#include "common/base/path_text.h"

namespace kiln::traced {
namespace {

// The path that opening `path` would write, also if no file is there yet.
std::string behind_links(std::string path) {
  constexpr int kMaxLinks = 40;
  for (int links = 0; links < kMaxLinks; ++links) {
    char target[PATH_MAX] = {};
    if (::readlink(path.c_str(), target, sizeof target - 1) <= 0) break;
    path = target[0] == '/' ? target : before_base_name(path) + target;
  }
  return path;
}

// NFS reports a failed write at close.
bool write_and_close(Fd file, std::string_view bytes) {
  return guest::write_fully(file.get(), bytes) && ::close(file.release()) == 0;
}

// Returns whether the bytes could be written, or nothing if the file cannot be replaced in this
// way. The new file takes the owner and the mode of `old`, if that is not null.
std::optional<bool> replace_by_renaming(const std::string& path, std::string_view bytes,
                                        const struct stat* old) {
  const std::string partial =
      before_base_name(path) + ".kiln-partial-" + std::to_string(::getpid()) + "-" +
      std::to_string(std::chrono::steady_clock::now().time_since_epoch().count());
  Fd file(::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) return std::nullopt;
  const bool is_like_old =
      old == nullptr || (::fchown(file.get(), old->st_uid, old->st_gid) == 0 &&
                         ::fchmod(file.get(), old->st_mode & ACCESSPERMS) == 0);
  const bool is_written = write_and_close(std::move(file), bytes);
  if (is_like_old && is_written && ::rename(partial.c_str(), path.c_str()) == 0) return true;
  ::unlink(partial.c_str());
  return is_written ? std::nullopt : std::optional(false);
}

bool write_as_the_tool_does(const std::string& path, std::string_view bytes, bool is_object) {
  struct stat old {};
  const int error = ::stat(path.c_str(), &old) == 0 ? 0 : errno;
  // The assembler leaves an empty file in place.
  const bool removes_old = is_object && error == 0 && old.st_size > 0;
  const std::string target = removes_old ? path : behind_links(path);
  std::optional<bool> is_replaced;
  if (removes_old || error == ENOENT) {
    is_replaced = replace_by_renaming(target, bytes, nullptr);
  } else if (error == 0 && old.st_nlink == 1 && ::access(target.c_str(), W_OK) == 0 &&
             ::getxattr(target.c_str(), "system.posix_acl_access", nullptr, 0) < 0) {
    is_replaced = replace_by_renaming(target, bytes, &old);
  }
  if (is_replaced.has_value()) return *is_replaced;
  if (removes_old) ::unlink(path.c_str());
  Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) return false;
  if (write_and_close(std::move(file), bytes)) return true;
  [[maybe_unused]] const int ignored = ::truncate(path.c_str(), 0);
  return false;
}

}  // namespace

bool write_output(const std::string& path, std::string_view bytes, bool is_object) {
  // A signal takes effect after the file is whole.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, &before);
  const bool is_written = write_as_the_tool_does(path, bytes, is_object);
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  return is_written;
}

}  // namespace kiln::traced
