// Implements an admin's commands on the cache. Each function throws a ServiceError on failure.
#pragma once

#include "server/cache/cache.h"

namespace kiln {

// Converts a whole id from the proto's form, 64 hex digits, to bytes.
std::string id_from_hex(const std::string& hex);

// Returns the next page of matching entries in the daemon's own cache file.
v1::ListCacheResponse list_cache(Cache& cache, const v1::ListCacheRequest& request);

// Finds the entry in any tier. Showing it does not count as a use.
v1::ShowCacheEntryResponse show_cache_entry(Cache& cache, const v1::ShowCacheEntryRequest& request);

// Removes the entries that `request` selects. An unknown id or tool fails the call before any entry
// is removed. A tool is known if it is among `counted_tools`, or if some tier has held its entries.
v1::CacheReport prune_cache(Cache& cache, const v1::PruneCacheRequest& request,
                            std::set<std::string> counted_tools = {});

}  // namespace kiln
