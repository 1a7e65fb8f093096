// The workers that wait for a job, of all tools and builds, under one budget. Past it, those that
// have waited longest are ended. Thread-safe.
#pragma once

#include <list>

#include "server/run/worker_process.h"

namespace kiln {

class WorkerPool;

class IdleWorkers {
 public:
  IdleWorkers(size_t most_workers, uint64_t most_bytes)
      : most_workers_(most_workers), most_bytes_(most_bytes) {}

  void put(const WorkerPool& pool, std::unique_ptr<WorkerProcess> worker, uint64_t bytes);
  // The one that ran last, since its caches are warmest. Null if the pool has none here.
  std::unique_ptr<WorkerProcess> take(const WorkerPool& pool);

 private:
  struct Idle {
    const WorkerPool* pool;
    std::unique_ptr<WorkerProcess> worker;
    uint64_t bytes;
  };

  const size_t most_workers_;
  const uint64_t most_bytes_;
  Mutex mutex_;
  // Newest first.
  std::list<Idle> idle_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
