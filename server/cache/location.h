// Where a daemon's files go when its flags do not say, or name a place that will not do.
#pragma once

#include "common/files/file_systems.h"
#include "server/cache/cache.h"

namespace kiln {

// Fills in the default file. SQLite's WAL mode needs shared memory, so one that would be on a
// network file system moves to local disk. A folder in its place becomes the shared tier, so that
// a new node starts warm.
void place_cache(CacheOptions& options,
                 const std::function<bool(const fs::path&)>& on_network = on_network_file_system);

// A folder on local storage for precompiled headers.
fs::path pch_folder(const CacheOptions& options);

}  // namespace kiln
