#include "server/run/busy_workers.h"

#include <algorithm>
#include <csignal>
#include <utility>

namespace kiln {

BusyWorkers::Turn::Turn(BusyWorkers& all) : all_(all) {
  const MutexLock lock(all_.mutex_);
  all_.turns_.push_back(this);
}

BusyWorkers::Turn::~Turn() {
  const MutexLock lock(all_.mutex_);
  all_.turns_.remove(this);
  all_.freed_.notify_all();
}

void BusyWorkers::Turn::wait_for_room(const Waiters& waiters) {
  MutexLock lock(all_.mutex_);
  // Jobs that are running may still grow, so a new one does not take the last of the room.
  const uint64_t needed = std::max(wanted_, all_.max_bytes_ / 8);
  while (all_.turns_.front() != this && all_.bytes() + needed > all_.max_bytes_) {
    waiters.throw_if_abandoned();
    all_.freed_.wait_until(lock, Clock::now() + Waiters::kPoll);
  }
  bytes_ = wanted_;
}

void BusyWorkers::Turn::report(pid_t worker, uint64_t bytes) {
  MutexLock lock(all_.mutex_);
  if (evicted_) return;
  worker_ = worker;
  bytes_ = std::max(bytes, wanted_);
  for (auto newest = all_.turns_.rbegin();
       all_.bytes() > all_.max_bytes_ && *newest != all_.turns_.front(); ++newest) {
    Turn& turn = **newest;
    if (turn.worker_ == 0) continue;
    ::kill(std::exchange(turn.worker_, 0), SIGKILL);
    turn.evicted_ = true;
    turn.wanted_ = std::min(std::exchange(turn.bytes_, 0) * 3 / 2, all_.max_bytes_);
  }
  const uint64_t left = all_.max_bytes_ - std::min(all_.bytes(), all_.max_bytes_);
  lock.unlock();
  all_.idle_.shrink_to(left);
}

bool BusyWorkers::Turn::end_attempt() {
  const MutexLock lock(all_.mutex_);
  worker_ = 0;
  bytes_ = 0;
  return std::exchange(evicted_, false);
}

uint64_t BusyWorkers::bytes() const {
  uint64_t total = 0;
  for (const Turn* turn : turns_) total += turn->bytes_;
  return total;
}

bool BusyWorkers::has_free_core() {
  const MutexLock lock(mutex_);
  return turns_.size() < cores_;
}

}  // namespace kiln
