// Converts the daemon's counters to the named counts that the cache file stores, and those counts
// to the Stats message.
#pragma once

#include "server/cache/disk/cache_file.h"
#include "server/support/counters.h"

namespace kiln {

// Returns what this process has counted. Times are in microseconds.
Counts counts_of(const Counters& counters, const std::map<std::string, ToolCounters*>& tools);

// Sets the fields that are counts: those of each tool, their totals, and the daemon's own.
void set_counts(const Counts& counts, v1::Stats& stats);

}  // namespace kiln
