// Tracks the workers that are running a job, for all tools and builds. Busy and idle workers share
// one memory budget. When it is exceeded, idle workers are ended first. Then the newest job is
// killed, and it starts again when there is room. The oldest job is never killed for another, so
// every job finishes eventually. Thread-safe.
#pragma once

#include "server/run/idle_workers.h"

namespace kiln {

class BusyWorkers {
 public:
  // One job's place in the order of jobs. The job keeps it when it is killed and started again.
  class Turn {
   public:
    explicit Turn(BusyWorkers& all);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    // Blocks until the budget has room for this job, or it is the oldest. Throws a ServiceError if
    // no caller waits for the job any more.
    void wait_for_room(const Waiters& waiters);
    // Records that the job's worker now uses `bytes` of memory. If that exceeds the budget, this
    // may kill that worker or the worker of another job.
    void report(pid_t worker, uint64_t bytes);
    // Returns whether the worker was killed to make room. Call this before the worker is reaped.
    bool end_attempt();

   private:
    friend class BusyWorkers;

    BusyWorkers& all_;
    pid_t worker_ = 0;
    uint64_t bytes_ = 0;
    // The memory that the job is expected to need, estimated when it was last killed.
    uint64_t wanted_ = 0;
    bool evicted_ = false;
  };

  BusyWorkers(uint32_t cores, uint64_t max_bytes, IdleWorkers& idle)
      : cores_(cores), max_bytes_(max_bytes), idle_(idle) {}

  bool has_free_core();

 private:
  uint64_t bytes() const KILN_REQUIRES(mutex_);

  const uint32_t cores_;
  const uint64_t max_bytes_;
  IdleWorkers& idle_;
  Mutex mutex_;
  CondVar freed_;
  // Oldest first.
  std::list<Turn*> turns_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
