// The workers that run a job, of all tools and builds. Together with the idle ones they stay within
// one budget of memory: first the idle ones go, and then the newest job is stopped, to start again
// when there is room. The oldest is never stopped for another, so all of them end. Thread-safe.
#pragma once

#include "server/run/idle_workers.h"

namespace kiln {

class BusyWorkers {
 public:
  // One job's place in line, kept over its attempts.
  class Turn {
   public:
    explicit Turn(BusyWorkers& all);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    // Throws a ServiceError once nobody waits.
    void wait_for_room(const Waiters& waiters);
    // May kill this worker, or that of another turn.
    void report(pid_t worker, uint64_t bytes);
    // Call it before the worker is reaped. Returns whether it was killed to make room.
    bool end_attempt();

   private:
    friend class BusyWorkers;

    BusyWorkers& all_;
    pid_t worker_ = 0;
    uint64_t bytes_ = 0;
    // What it is expected to need.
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
