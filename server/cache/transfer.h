// Exports and imports. An export is a cache file in one piece, so it can also be mounted as it is.
// Both throw a ServiceError. `key_file` is that of an ExportKey, or empty for none.
#pragma once

#include "server/cache/cache.h"

namespace kiln {

void export_cache(Cache& cache, const fs::path& key_file,
                  const std::function<void(std::string_view)>& write);

// `read` gives the next piece, or false at the end. Each entry is verified. A caller-made entry is
// taken only if the key signed it, or if the cache trusts all such entries.
v1::CacheReport import_cache(Cache& cache, const fs::path& key_file,
                             const std::function<bool(std::string&)>& read);

}  // namespace kiln
