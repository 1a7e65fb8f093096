#include "server/run/idle_workers.h"

#include <malloc.h>

#include <algorithm>

namespace kiln {

IdleWorkers::IdleWorkers(size_t max_workers, uint64_t max_bytes, Seconds longest_wait)
    : max_workers_(max_workers),
      max_bytes_(max_bytes),
      longest_wait_(longest_wait),
      timer_(every(std::clamp(longest_wait / 4, Seconds(0.1), Seconds(60)), [this] {
        // The daemon's own heap has also grown with the compiles.
        if (shrink_to(max_bytes_)) ::malloc_trim(0);
      })) {}

void IdleWorkers::put(const WorkerPool& pool, std::unique_ptr<WorkerProcess> worker,
                      uint64_t bytes) {
  {
    const MutexLock lock(mutex_);
    idle_.push_front({&pool, std::move(worker), bytes, Clock::now()});
  }
  shrink_to(max_bytes_);
}

bool IdleWorkers::shrink_to(uint64_t bytes) {
  // Destroyed after the lock is released, since ending a worker waits for it.
  std::list<Idle> retired;
  const MutexLock lock(mutex_);
  size_t count = 0;
  uint64_t total = 0;
  const auto is_past_budget = [&](const Idle& each) {
    return ++count > max_workers_ || (total += each.bytes) > bytes ||
           Clock::now() - each.since > longest_wait_;
  };
  retired.splice(retired.end(), idle_, std::ranges::find_if(idle_, is_past_budget), idle_.end());
  return !retired.empty() && idle_.empty();
}

std::unique_ptr<WorkerProcess> IdleWorkers::take(const WorkerPool& pool) {
  const MutexLock lock(mutex_);
  const auto found = std::ranges::find(idle_, &pool, &Idle::pool);
  if (found == idle_.end()) return nullptr;
  std::unique_ptr<WorkerProcess> worker = std::move(found->worker);
  idle_.erase(found);
  return worker;
}

}  // namespace kiln
