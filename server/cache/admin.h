// An operator's commands on the cache. They throw a ServiceError.
#pragma once

#include "server/cache/cache.h"

namespace kiln {

// The bytes of an id as the proto spells it.
std::string id_from_hex(const std::string& hex);

v1::ListCacheResponse list_cache(Cache& cache, const v1::ListCacheRequest& request);
v1::CacheReport prune_cache(Cache& cache, const v1::PruneCacheRequest& request);

}  // namespace kiln
