// Exports and imports the cache. An export is a self-contained cache file, so it can also be
// mounted as it is. Both functions throw a ServiceError on failure. `key_file` is the file of an
// ExportKey, or empty to use no key.
#pragma once

#include "server/cache/cache.h"

namespace kiln {

void export_cache(Cache& cache, const fs::path& key_file,
                  const std::function<void(std::string_view)>& write);

// Imports the export that `read` supplies piece by piece. `read` returns false at the end. Each
// entry is verified. A caller-made entry is taken only if the key signed it, or if the cache trusts
// all such entries.
v1::CacheReport import_cache(Cache& cache, const fs::path& key_file,
                             const std::function<bool(std::string&)>& read);

}  // namespace kiln
