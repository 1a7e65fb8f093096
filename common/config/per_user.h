// Where the per-user daemon lives. The daemon and its clients must agree on this.
#pragma once

#include <set>

#include "common/base/files.h"

namespace kiln {

// A folder on local storage that only this user can enter. It is made if it is missing, and
// refused if it is someone else's.
fs::path runtime_folder();

// Kiln's folder under XDG_CACHE_HOME or ~/.cache. It is empty if neither variable is usable.
fs::path user_cache_folder();

// The socket of the per-user daemon with this digest (see per_user_settings.h). Its name also has
// the release, so that a client never meets a daemon of another one, and the Slurm job, so that one
// job's end does not take another's daemon with it.
fs::path per_user_socket(std::string_view digest);

// The sockets of this release's per-user daemons that are starting, serving or stopping. Within a
// Slurm job, those of other jobs are left out.
std::set<fs::path> live_per_user_sockets();

// Removes the logs and lock files of per-user daemons that ended more than a day ago.
void remove_old_per_user_files();

// Held with flock by the daemon that owns `socket`, from its start until its cache is closed.
fs::path lock_file_of(const fs::path& socket);
fs::path log_file_of(const fs::path& socket);

// Whether a daemon is starting, serving or stopping on `socket`.
bool has_daemon(const fs::path& socket);

// `folder`, made if missing. Throws unless it is this user's and closed to everyone else.
fs::path private_folder(const fs::path& folder);

}  // namespace kiln
