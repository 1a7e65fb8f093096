#include "server/compile/scheduler.h"

#include "common/base/text.h"

namespace kiln {

Scheduler::Slot::Slot(Scheduler& scheduler, const Demand& demand)
    : scheduler_(scheduler), demand_(demand) {
  std::unique_lock lock(scheduler.mutex_);
  const bool interactive = demand.interactive();
  const auto ahead = std::ranges::count_if(scheduler.waiting_, [&](const Slot* other) {
    return other->demand_.interactive() == interactive;
  });
  scheduler.waiting_.push_back(this);
  scheduler.grant_free_slots();
  if (!granted_ && static_cast<uint64_t>(ahead) >= scheduler.queue_limit_) {
    scheduler.waiting_.pop_back();
    throw ServiceError(
        StatusCode::kResourceExhausted,
        fmt::format("{} compiles are waiting, which is the daemon's --max-queue", ahead));
  }
  // Waiters are many, so they look up less often than running compiles do.
  while (!wake_.wait_for(lock, 4 * Demand::kPoll, [&] { return granted_; })) {
    if (demand.abandoned()) {
      scheduler.waiting_.remove(this);
      throw ServiceError(StatusCode::kCancelled, "the request was cancelled");
    }
    // An interactive caller has joined this compile.
    if (demand.interactive() != interactive) scheduler.grant_free_slots();
  }
}

Scheduler::Slot::~Slot() {
  const std::lock_guard lock(scheduler_.mutex_);
  --scheduler_.running_;
  if (counted_as_bulk_) --scheduler_.running_bulk_;
  scheduler_.grant_free_slots();
}

void Scheduler::grant_free_slots() {
  constexpr uint32_t kGrantsBeforeBulk = 4;
  const auto first = [&](bool interactive) {
    return std::ranges::find_if(
        waiting_, [&](const Slot* slot) { return slot->demand_.interactive() == interactive; });
  };
  while (running_ < slots_ || running_ == running_bulk_) {
    auto next = first(true);
    const auto bulk = running_ < slots_ ? first(false) : waiting_.end();
    const bool take_bulk = bulk != waiting_.end() &&
                           (next == waiting_.end() || grants_since_bulk_ >= kGrantsBeforeBulk);
    if (take_bulk) next = bulk;
    if (next == waiting_.end()) return;
    Slot& slot = **next;
    waiting_.erase(next);
    grants_since_bulk_ = take_bulk ? 0 : grants_since_bulk_ + 1;
    ++running_;
    if (take_bulk) ++running_bulk_;
    slot.counted_as_bulk_ = take_bulk;
    slot.granted_ = true;
    slot.wake_.notify_one();
  }
}

uint32_t Scheduler::running() {
  const std::lock_guard lock(mutex_);
  return running_;
}

uint32_t Scheduler::queued() {
  const std::lock_guard lock(mutex_);
  return static_cast<uint32_t>(waiting_.size());
}

}  // namespace kiln
