// What kind of file system a path is on. A path that does not exist is on that of its folder.
#pragma once

#include "common/base/files.h"

namespace kiln {

// Other machines may have it mounted too.
bool on_network_file_system(const fs::path& path);

// The kernel may describe a file there as it was some time ago. FUSE is among these, although it
// may be local.
bool may_cache_attributes(const fs::path& path);

enum class FileSystemKind {
  // ext4, XFS, Btrfs or F2FS.
  kDisk,
  // SquashFS, EROFS or ISO 9660, which cannot be written.
  kImage,
  kNfs,
  kOverlay,
  kOther,
};

FileSystemKind file_system_kind(int descriptor);

}  // namespace kiln
