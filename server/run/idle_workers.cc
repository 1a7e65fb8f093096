#include "server/run/idle_workers.h"

#include <algorithm>

namespace kiln {

void IdleWorkers::put(const WorkerPool& pool, std::unique_ptr<WorkerProcess> worker,
                      uint64_t bytes) {
  // Destroyed after the lock is released, since ending a worker waits for it.
  std::list<Idle> retired;
  const MutexLock lock(mutex_);
  idle_.push_front({&pool, std::move(worker), bytes});
  size_t count = 0;
  uint64_t total = 0;
  const auto is_past_budget = [&](const Idle& each) {
    return ++count > most_workers_ || (total += each.bytes) > most_bytes_;
  };
  retired.splice(retired.end(), idle_, std::ranges::find_if(idle_, is_past_budget), idle_.end());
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
