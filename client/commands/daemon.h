// The commands that ask about a daemon or look after its cache.
#pragma once

#include "client/console/command.h"

namespace kiln::cli {

int targets(const Common& common);
int stats(const Common& common);
int health(const Common& common);
int start_daemon(const Common& common);
int stop_daemon(const Common& common);
int daemon_status(const Common& common);

int list_cache(const Common& common);
int prune_cache(const Common& common, const v1::PruneCacheRequest& request);
int verify_cache(const Common& common);
int export_cache(const Common& common, const std::string& file);
int import_cache(const Common& common, const std::string& file);

}  // namespace kiln::cli
