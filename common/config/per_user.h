// The paths of the per-user daemon's socket, lock file and log. The daemon and its clients must
// agree on these paths.
#pragma once

#include <set>

#include "common/base/files.h"

namespace kiln {

// Returns the folder for the sockets, which is on local storage and private to this user. Creates
// the folder if it is missing, and throws as private_folder() does.
fs::path runtime_folder();

// Returns Kiln's folder under XDG_CACHE_HOME or ~/.cache, or an empty path if neither
// XDG_CACHE_HOME nor HOME is an absolute path.
fs::path user_cache_folder();

// Returns the socket of the per-user daemon whose settings have this digest (see
// per_user_settings.h). The socket's name includes Kiln's release, so that a client never connects
// to a daemon of another release. It also includes the Slurm job's id, so that the end of one job
// does not kill a daemon that another job uses.
fs::path per_user_socket(std::string_view digest);

// Returns the sockets of this release's per-user daemons that are starting, serving or stopping.
// Within a Slurm job, the sockets of other jobs are left out.
std::set<fs::path> live_per_user_sockets();

// Removes the logs and lock files of per-user daemons that ended more than a day ago.
void remove_old_per_user_files();

// The daemon that owns `socket` holds this file with flock, from its start until its cache is
// closed.
fs::path lock_file_of(const fs::path& socket);
fs::path log_file_of(const fs::path& socket);

// Whether a daemon is starting, serving or stopping on `socket`.
bool has_daemon(const fs::path& socket);

// Creates `folder` if it is missing, and returns it. Throws std::runtime_error unless the folder
// belongs to this user and is closed to everyone else.
fs::path private_folder(const fs::path& folder);

}  // namespace kiln
