// The settings that a per-user daemon inherits from the client that starts it. Clients whose
// settings differ must not share a daemon, so a digest of the settings is part of the socket's
// name.
#pragma once

#include <string>
#include <vector>

namespace kiln {

// Returns the environment in which to start a per-user daemon for this process, as "NAME=value"
// strings. Paths in the daemon's settings are made absolute, and the variables that would make it a
// shared daemon are left out.
std::vector<std::string> per_user_environment();

// Returns a hex digest of the daemon's variables, and of everything else in the environment that
// decides its cache, its shared tier and its results. The socket of a daemon that is started by
// hand is named after this digest.
std::string settings_digest();

// Returns a digest of `settings` and of the calling thread's resource limits, priorities, CPUs,
// groups and umask. The socket of a daemon that a client starts is named after this digest.
std::string with_process_limits(const std::string& settings);

}  // namespace kiln
