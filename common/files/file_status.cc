#include "common/files/file_status.h"

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include <cstring>
#include <ctime>

#include "common/base/files.h"
#include "common/files/file_systems.h"

namespace kiln {
namespace {

// A file can change again within one tick of its file system's clock, and keep its stamp.
constexpr int64_t kSettleSeconds = 2;
// STATX_MNT_ID_UNIQUE and the offset of stx_mnt_id, which older headers lack.
constexpr unsigned kUniqueMountMask = 0x4000;
constexpr size_t kMountOffset = 0x90;

FileStatus without_statx(const struct stat& old) {
  return {.device = old.st_dev,
          .inode = old.st_ino,
          .size = static_cast<uint64_t>(old.st_size),
          .modified_seconds = old.st_mtim.tv_sec,
          .changed_seconds = old.st_ctim.tv_sec,
          .modified_nanoseconds = static_cast<uint32_t>(old.st_mtim.tv_nsec),
          .changed_nanoseconds = static_cast<uint32_t>(old.st_ctim.tv_nsec),
          .mode = old.st_mode};
}

int read_status_at(int folder, const char* path, int flags, FileStatus& status) {
  struct statx found {};
  if (::statx(folder, path, flags | AT_STATX_FORCE_SYNC,
              STATX_BASIC_STATS | STATX_BTIME | kUniqueMountMask, &found) != 0) {
    // Old container runtimes forbid the call.
    struct stat old {};
    if (errno != EPERM && errno != ENOSYS && errno != EINVAL) return errno;
    if (::fstatat(folder, path, &old, flags) != 0) return errno;
    status = without_statx(old);
    return 0;
  }
  status = {.device = makedev(found.stx_dev_major, found.stx_dev_minor),
            .inode = found.stx_ino,
            .size = found.stx_size,
            .modified_seconds = found.stx_mtime.tv_sec,
            .changed_seconds = found.stx_ctime.tv_sec,
            .modified_nanoseconds = found.stx_mtime.tv_nsec,
            .changed_nanoseconds = found.stx_ctime.tv_nsec,
            .mode = found.stx_mode,
            .has_birth_time = (found.stx_mask & STATX_BTIME) != 0 ? 1U : 0U};
  if ((found.stx_mask & kUniqueMountMask) != 0)
    std::memcpy(&status.mount, reinterpret_cast<char*>(&found) + kMountOffset, sizeof status.mount);
  return 0;
}

uint64_t file_identity(uint64_t device, uint64_t inode) {
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  return device * kOddMultiplier + inode;
}

// A write through mmap changes a file's times only if it finds its page clean, so the pages are
// written out here. Unlike fdatasync, this call reaches every layer of an overlay, and it fails
// where no disk is behind the file, as on tmpfs, whose pages are never cleaned.
bool clean_pages(int descriptor) {
  fiemap request{};
  request.fm_length = 1;
  request.fm_flags = FIEMAP_FLAG_SYNC;
  return ::ioctl(descriptor, FS_IOC_FIEMAP, &request) == 0;
}

bool changed_before_boot(const FileStatus& status) {
  timespec uptime{};
  return ::clock_gettime(CLOCK_BOOTTIME, &uptime) == 0 &&
         status.changed_seconds < std::time(nullptr) - uptime.tv_sec - kSettleSeconds;
}

bool runs_in_gvisor() {
  static const bool answer = ::access("/proc/sentry-meminfo", F_OK) == 0;
  return answer;
}

std::string read_boot_id() {
  try {
    return read_file("/proc/sys/kernel/random/boot_id");
  } catch (const std::system_error&) {
    // Older releases of gVisor lack that file, but they make /proc as the sandbox starts.
    FileStatus proc;
    if (!runs_in_gvisor() || read_status("/proc", proc) != 0) return random_name();
    return std::to_string(proc.changed_seconds) + "." + std::to_string(proc.changed_nanoseconds);
  }
}

}  // namespace

int read_status(const char* path, FileStatus& status) {
  return read_status_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, status);
}

int read_status(int descriptor, FileStatus& status) {
  return read_status_at(descriptor, "", AT_EMPTY_PATH, status);
}

uint64_t identity_of(const FileStatus& status) {
  return file_identity(status.device, status.inode);
}

uint64_t identity_of(const struct stat& status) {
  return file_identity(status.st_dev, status.st_ino);
}

bool make_stamp_reliable(int descriptor, const FileStatus& status) {
  if (std::time(nullptr) - status.changed_seconds <= kSettleSeconds) return false;
  // Two images that are mounted in turn can give two files one device, inode, size and time. The
  // mount's number tells them apart. So does a time that a clock set, since tools that build
  // images write whole seconds.
  const bool knows_mount = status.mount != 0;
  const bool is_unique = knows_mount || status.changed_nanoseconds != 0;
  switch (file_system_kind(descriptor)) {
    case FileSystemKind::kDisk: return is_unique && clean_pages(descriptor);
    case FileSystemKind::kImage: return knows_mount;
    // The client writes its dirty pages before it fetches the times. It checks its own cached
    // pages against those times, so reading the file would show nothing more.
    case FileSystemKind::kNfs: return status.changed_nanoseconds != 0;
    case FileSystemKind::kOverlay:
      // An overlay does not say what its layers are. Images keep no birth time.
      if (status.has_birth_time != 0 && is_unique && clean_pages(descriptor)) return true;
      // A layer in memory holds no file that is older than the boot, and opening a file of a lower
      // layer for writing makes a new copy. A gVisor sandbox boots with its one image.
      return (knows_mount || runs_in_gvisor()) && changed_before_boot(status);
    case FileSystemKind::kOther: return false;
  }
  return false;
}

const std::string& boot_id() {
  static const auto* const id = new std::string(read_boot_id());
  return *id;
}

}  // namespace kiln
