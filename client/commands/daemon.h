// The commands that ask about a daemon, start and stop it, and look after its cache.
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

// Seconds since 1970 as in "2026-03-01T09:30:00Z", or "-" for 0.
std::string utc_time(int64_t seconds);

// These two write to stderr, so that scripts read the same output as from a single daemon.

// Says which replica of a fleet has answered. It says nothing if `replica` is empty.
void name_replica(const std::string& replica);
// Names the user's other daemons, since a program may have been served by one of those.
void name_other_daemons(const Common& common, const Client& client);

}  // namespace kiln::cli
