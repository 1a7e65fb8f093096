// `kiln cache`: the commands that look after a daemon's cache.
#pragma once

#include "client/console/command.h"

namespace kiln::cli {

int list_cache(const Common& common, v1::ListCacheRequest request);
int show_cache_entry(const Common& common, const std::string& id);
int prune_cache(const Common& common, const v1::PruneCacheRequest& request);
int verify_cache(const Common& common);
int export_cache(const Common& common, const std::string& file);
int import_cache(const Common& common, const std::string& file);

}  // namespace kiln::cli
