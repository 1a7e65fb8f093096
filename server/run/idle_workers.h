// Holds the workers that are waiting for a job, for all tools and builds, within one limit on their
// number and memory. Over that limit, the workers that have been idle longest are ended. So is any
// worker that is idle for longer than `longest_wait`. Thread-safe.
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
  // Removes and returns the pool's most recently used worker, whose caches are warmest. Returns
  // null if the pool has no idle worker.
  std::unique_ptr<WorkerProcess> take(const WorkerPool& pool);
  // Ends workers until the rest use at most `bytes`. Returns whether it ended the last idle worker.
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
