// What a per-user daemon inherits from the client that starts it. Clients that differ in any of
// this must not share a daemon, so a digest of it is part of the socket's name.
#pragma once

#include <string>
#include <vector>

namespace kiln {

// The environment in which to start a per-user daemon for this process, as "NAME=value". Paths in
// its settings are absolute, and the variables that would make it a shared daemon are left out.
std::vector<std::string> per_user_environment();

// A digest, in hex, of the daemon's variables and of whatever else in the environment decides its
// cache, its shared tier and its results. It names the socket of a daemon that is started by hand.
std::string settings_digest();

// `settings`, with the calling thread's resource limits, priorities, CPUs, groups and umask. It
// names the socket of a daemon that a client starts.
std::string with_process_limits(const std::string& settings);

}  // namespace kiln
