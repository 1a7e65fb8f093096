// Decides which step runs next, for all tools. Thread-safe.
//
// Interactive compiles go first, but not so strictly that bulk ones starve. While bulk compiles
// hold every slot, one interactive compile runs beside them, so that it never waits for a long bulk
// compile. While a compile's caller is stalled, for example because its process is suspended,
// another compile may use its slot.
#pragma once

#include <list>

#include "common/base/mutex.h"
#include "server/support/waiters.h"

namespace kiln {

class Scheduler {
 public:
  // The right to run one compile.
  class Slot {
   public:
    // Blocks until a slot is granted. Throws a ServiceError if the queue is full, or if no caller
    // waits for the compile any more.
    Slot(Scheduler& scheduler, const Waiters& waiters);
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

   private:
    friend class Scheduler;

    Scheduler& scheduler_;
    const Waiters& waiters_;
    CondVar wake_;
    bool granted_ = false;
    bool counted_as_bulk_ = false;
  };

  Scheduler(uint32_t slots, uint64_t queue_limit) : slots_(slots), queue_limit_(queue_limit) {}

  uint32_t slots() const { return slots_; }
  uint32_t running();
  uint32_t queued();

 private:
  void grant_free_slots() KILN_REQUIRES(mutex_);

  const uint32_t slots_;
  const uint64_t queue_limit_;
  Mutex mutex_;
  std::list<Slot*> waiting_ KILN_GUARDED_BY(mutex_);
  std::list<const Slot*> running_ KILN_GUARDED_BY(mutex_);
  uint32_t grants_since_bulk_ KILN_GUARDED_BY(mutex_) = 0;
};

}  // namespace kiln
