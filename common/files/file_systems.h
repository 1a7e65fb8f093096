// Identifies the kind of file system that a path is on. For a path that does not exist, the nearest
// existing parent folder is used.
#pragma once

#include "common/base/files.h"

namespace kiln {

// Returns whether `path` is on a file system that other machines may have mounted too.
bool on_network_file_system(const fs::path& path);

// Returns whether the kernel may report stale attributes for a file at `path`. This is true of
// network file systems, and also of FUSE, although FUSE may be local.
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
