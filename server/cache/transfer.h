// Exports and imports. An export is a cache file in one piece, so it can also be mounted as it is.
// Both throw a ServiceError.
#pragma once

#include "server/cache/cache.h"

namespace kiln {

void export_cache(Cache& cache, const std::function<void(std::string_view)>& write);

// `read` gives the next piece, or false at the end. Each entry is verified.
v1::CacheReport import_cache(Cache& cache, const std::function<bool(std::string&)>& read);

}  // namespace kiln
