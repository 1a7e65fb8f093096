// Keeps the daemon's own files private from other users, because a cache holds kernels that were
// built from private source, and their file names. None of these functions reports a failure: the
// code that then uses the file meets the same problem, and can report it in context.
#pragma once

#include "common/base/files.h"

namespace kiln {

constexpr fs::perms kPrivateFileMode = fs::perms::owner_read | fs::perms::owner_write;

// Makes `folder` and its missing parents with mode 700. Folders that exist are left as they are.
void create_private_folders(const fs::path& folder);

// Makes an empty file with `mode`, unless something is at `path` already.
void create_private_file(const fs::path& path, fs::perms mode = kPrivateFileMode);

// Removes the access that a usual umask gives to other users, if this user owns `path`. Modes that
// somebody chose in order to share the file or folder are kept: 644 becomes 600 and 664 becomes
// 660, but 640, 660 and 666 do not change.
void revoke_default_access(const fs::path& path);

}  // namespace kiln
