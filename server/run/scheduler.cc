#include "server/run/scheduler.h"

#include "common/base/check.h"
#include "common/base/clock.h"
#include "common/base/text.h"

namespace kiln {

Scheduler::Slot::Slot(Scheduler& scheduler, const Waiters& waiters)
    : scheduler_(scheduler), waiters_(waiters) {
  MutexLock lock(scheduler.mutex_);
  const bool interactive = waiters.interactive();
  const auto ahead = std::ranges::count_if(scheduler.waiting_, [&](const Slot* other) {
    return other->waiters_.interactive() == interactive;
  });
  scheduler.waiting_.push_back(this);
  scheduler.grant_free_slots();
  if (!granted_ && static_cast<uint64_t>(ahead) >= scheduler.queue_limit_) {
    scheduler.waiting_.pop_back();
    throw ServiceError(
        StatusCode::kResourceExhausted,
        fmt::format("{} compiles are waiting, which is the daemon's --max-queue", ahead));
  }
  // Queued compiles can be many, so they poll less often than running compiles do.
  while (!granted_) {
    if (wake_.wait_until(lock, Clock::now() + 4 * Waiters::kPoll) || granted_) continue;
    if (waiters.abandoned()) {
      scheduler.waiting_.remove(this);
      throw ServiceError(StatusCode::kCancelled, "the request was cancelled");
    }
    // A running compile may have stalled, or an interactive caller may have joined this one.
    if (scheduler.waiting_.front() == this || waiters.interactive() != interactive)
      scheduler.grant_free_slots();
  }
}

Scheduler::Slot::~Slot() {
  const MutexLock lock(scheduler_.mutex_);
  KILN_CHECK(scheduler_.running_.remove(this) == 1);
  scheduler_.grant_free_slots();
}

void Scheduler::grant_free_slots() {
  constexpr uint32_t kGrantsBeforeBulk = 4;
  const auto first_of = [](std::list<Slot*>& queue, bool interactive) {
    return std::ranges::find_if(
        queue, [&](const Slot* slot) { return slot->waiters_.interactive() == interactive; });
  };
  // Each stalled compile still holds a worker, so only so many are passed over.
  constexpr uint32_t kStalledPerSlot = 16;
  uint32_t stalled = 0;
  uint32_t active = 0;
  uint32_t active_bulk = 0;
  for (const Slot* slot : running_) {
    if (slot->waiters_.stalled() && ++stalled <= kStalledPerSlot * slots_) continue;
    ++active;
    if (slot->counted_as_bulk_) ++active_bulk;
  }
  while (active < slots_ || active == active_bulk) {
    auto next = first_of(waiting_, true);
    const auto bulk = active < slots_ ? first_of(waiting_, false) : waiting_.end();
    const bool take_bulk = bulk != waiting_.end() &&
                           (next == waiting_.end() || grants_since_bulk_ >= kGrantsBeforeBulk);
    if (take_bulk) next = bulk;
    if (next == waiting_.end()) return;
    Slot& slot = **next;
    waiting_.erase(next);
    grants_since_bulk_ = take_bulk ? 0 : grants_since_bulk_ + 1;
    running_.push_back(&slot);
    ++active;
    if (take_bulk) ++active_bulk;
    slot.counted_as_bulk_ = take_bulk;
    slot.granted_ = true;
    slot.wake_.notify_one();
  }
}

uint32_t Scheduler::running() {
  const MutexLock lock(mutex_);
  return static_cast<uint32_t>(running_.size());
}

uint32_t Scheduler::queued() {
  const MutexLock lock(mutex_);
  return static_cast<uint32_t>(waiting_.size());
}

}  // namespace kiln
