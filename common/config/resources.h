// Finds the CPUs and memory that this process may use, which its cgroup may limit to less than the
// host has.
#pragma once

#include <cstdint>

#include "common/base/files.h"

namespace kiln {

struct Resources {
  uint32_t cpus;
  uint64_t memory_bytes;
  // The memory that no process is using at the moment. The page cache counts as free.
  uint64_t free_memory_bytes = UINT64_MAX;
};

Resources available_resources();

// Returns `host`, reduced to the limits of each cgroup (v1 or v2) that `membership` names and of
// its ancestors. `membership` is the text of /proc/self/cgroup, and `mount` is normally
// /sys/fs/cgroup.
Resources within_cgroup(Resources host, std::string_view membership, const fs::path& mount);

}  // namespace kiln
