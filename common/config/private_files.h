// Keeps the daemon's own files from other users. A cache holds kernels, and their file names, that
// were built from private source. None of these functions reports a failure: whoever then uses
// the file meets the same trouble, and can say what it means.
#pragma once

#include "common/base/files.h"

namespace kiln {

constexpr fs::perms kPrivateFileMode = fs::perms::owner_read | fs::perms::owner_write;

// Makes `folder` and its missing parents with mode 700. Folders that exist are left as they are.
void create_private_folders(const fs::path& folder);

// Makes an empty file with `mode`, unless something is at `path` already.
void create_private_file(const fs::path& path, fs::perms mode = kPrivateFileMode);

// Takes away the access that a usual umask gives to other users, if `path` is this user's file or
// folder. Modes that somebody chose in order to share it stay: 644 becomes 600 and 664 becomes 660,
// but 640, 660 and 666 do not change.
void revoke_default_access(const fs::path& path);

}  // namespace kiln
