// Where a daemon's files go when its flags do not say, or name a place that will not do.
#pragma once

#include "server/cache/cache.h"

namespace kiln {

// SQLite's WAL mode needs shared memory, which network file systems do not give.
bool on_network_file_system(const fs::path& path);

// Fills in the default file. One that would be on a network file system moves to local disk, and
// a folder in its place becomes the shared tier, so that a new node starts warm.
void place_cache(CacheOptions& options,
                 const std::function<bool(const fs::path&)>& on_network = on_network_file_system);

// A folder on local storage for precompiled headers.
fs::path pch_folder(const CacheOptions& options);

}  // namespace kiln
