// Chooses where a daemon's files go when its flags name no place, or an unsuitable place.
#pragma once

#include "common/files/file_systems.h"
#include "server/cache/cache.h"

namespace kiln {

// Sets `options.file` to the default if it is empty. SQLite's WAL mode needs shared memory, so a
// cache file that would be on a network file system moves to local disk. Unless a shared tier is
// configured, a folder at the network location then becomes the shared tier, so that a new node
// starts warm.
void place_cache(CacheOptions& options,
                 const std::function<bool(const fs::path&)>& on_network = on_network_file_system);

// Returns a folder on local storage for precompiled headers.
fs::path pch_folder(const CacheOptions& options);

}  // namespace kiln
