// Limits on the resources that one request may use. Each limit has a flag of kilnd, which the error
// names when a request exceeds the limit.
#pragma once

#include "common/base/units.h"

namespace kiln {

struct Limits {
  uint64_t source_bytes = 16 * kMiB;
  // The total size and the number of the headers of one compile, in memory and on disk.
  uint64_t header_bytes = 128 * kMiB;
  uint64_t headers = 20000;
  // The total size of the outputs of one caller-made entry.
  uint64_t entry_bytes = 512 * kMiB;
  // The number of items in a batch, variants in a selection, or targets in a request.
  uint64_t batch = 10000;
  // The number of launch checks in a request: targets times devices times launches.
  uint64_t checks = 100000;
  // The number of compiles of one priority that may wait in the queue.
  uint64_t queue = 1024;
  double compile_seconds = 600;
  // The total time of the trials for one result. A request does not fail when this time runs out.
  double trial_seconds = 20;
  // The memory of one compile. The same limit applies to all idle workers together.
  uint64_t worker_memory = 8192 * kMiB;
  // The total memory of all workers, busy or idle.
  uint64_t total_worker_memory = uint64_t{1} << 50U;
  double worker_idle_seconds = 30;
};

}  // namespace kiln
