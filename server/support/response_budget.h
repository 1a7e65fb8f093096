// Each response holds copies of its binaries until it is sent. The budget lets only a few large
// responses exist at a time, so that the daemon's memory does not grow with the readers of one
// binary. Thread-safe.
#pragma once

#include <map>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "common/base/units.h"

namespace kiln {

class ResponseBudget {
 public:
  // A response smaller than this never waits for the budget.
  static constexpr uint64_t kMinBytes = kMiB;

  // One call's part of the budget.
  class Share {
   public:
    explicit Share(ResponseBudget& budget) : budget_(budget) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { release(); }

    // Waits until the budget has room, and reserves `bytes`. A call that already has a reservation
    // does not wait again.
    void reserve(uint64_t bytes);
    void release();

   private:
    ResponseBudget& budget_;
  };

 private:
  struct Reservation {
    uint64_t bytes;
    Clock::time_point expires;
  };

  Mutex mutex_;
  CondVar released_;
  std::map<const Share*, Reservation> reservations_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
