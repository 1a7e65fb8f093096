// The CPUs and memory that this process may use: its cgroup's, not the host's.
#pragma once

#include <cstdint>

#include "common/base/files.h"

namespace kiln {

struct Resources {
  uint32_t cpus;
  uint64_t memory_bytes;
  // What no process holds at the moment. Cached files count as free.
  uint64_t free_memory_bytes = UINT64_MAX;
};

Resources available_resources();

// `host`, lowered by each cgroup (v1 or v2) above the one that `membership` names.
// `membership` is the text of /proc/self/cgroup, and `mount` is normally /sys/fs/cgroup.
Resources within_cgroup(Resources host, std::string_view membership, const fs::path& mount);

}  // namespace kiln
