// Where the per-user daemon lives. The daemon and its clients must agree on this.
#pragma once

#include "common/base/files.h"

namespace kiln {

// A folder on local storage that only this user can enter. It is made if it is missing, and
// refused if it is someone else's.
fs::path runtime_folder();

// Named after the release, so that a client never meets a daemon of another one, and after the
// Slurm job, so that one job's end does not take another's daemon with it.
fs::path per_user_socket();

// Held with flock by the daemon that owns `socket`.
fs::path lock_file_of(const fs::path& socket);

// `folder`, made if missing. Throws unless it is this user's and closed to everyone else.
fs::path private_folder(const fs::path& folder);

}  // namespace kiln
