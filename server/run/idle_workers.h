// The workers that wait for a job, of all tools and builds, under one budget. Past it, those that
// have waited longest are ended, as is any that waits too long. Thread-safe.
#pragma once

#include <list>

#include "common/base/clock.h"
#include "server/run/worker_process.h"

namespace kiln {

class WorkerPool;

class IdleWorkers {
 public:
  IdleWorkers(size_t max_workers, uint64_t max_bytes, Seconds longest_wait);

  void put(const WorkerPool& pool, std::unique_ptr<WorkerProcess> worker, uint64_t bytes);
  // The one that ran last, since its caches are warmest. Null if the pool has none here.
  std::unique_ptr<WorkerProcess> take(const WorkerPool& pool);
  // Ends workers until the rest hold no more than this. Returns whether it ended the last one.
  bool shrink_to(uint64_t bytes);

 private:
  struct Idle {
    const WorkerPool* pool;
    std::unique_ptr<WorkerProcess> worker;
    uint64_t bytes;
    Clock::time_point since;
  };

  const size_t max_workers_;
  const uint64_t max_bytes_;
  const Seconds longest_wait_;
  Mutex mutex_;
  // Newest first.
  std::list<Idle> idle_ KILN_GUARDED_BY(mutex_);
  std::jthread timer_;
};

}  // namespace kiln
