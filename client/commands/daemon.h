// The commands that query a daemon, start and stop it, and manage its cache. Each command returns
// its exit status.
#pragma once

#include "client/console/command.h"

namespace kiln::cli {

int targets(const Common& common);
int stats(const Common& common);
int zero_stats(const Common& common);

int list_cache(const Common& common, v1::ListCacheRequest request);
int show_cache_entry(const Common& common, const std::string& id);
int prune_cache(const Common& common, const v1::PruneCacheRequest& request);
int verify_cache(const Common& common);
int export_cache(const Common& common, const std::string& file);
int import_cache(const Common& common, const std::string& file);

int health(const Common& common);
int start_daemon(const Common& common);
int stop_daemon(const Common& common);
int daemon_status(const Common& common);

// Formats seconds since 1970 as in "2026-03-01T09:30:00Z". Returns "-" for 0.
std::string utc_time(int64_t seconds);

// The next two functions write to stderr, so that a script sees the same standard output however
// many daemons there are.
//
// Prints which replica of a fleet has answered. Prints nothing if `replica` is empty.

// Says which replica of a fleet has answered. It says nothing if `replica` is empty.
void name_replica(const std::string& replica);
// Prints the sockets of the user's other per-user daemons, since one of them may have served the
// user's program. Prints nothing with --json, or if the client uses a shared daemon.
void name_other_daemons(const Common& common, const Client& client);

}  // namespace kiln::cli
