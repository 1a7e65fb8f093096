#pragma once

#include <cstddef>
#include <functional>

#include "common/base/mutex.h"

namespace kiln {

// Calls `work` for each index below `count`, on at most `width` threads, including the calling
// thread. If a call throws, no further calls start, and the first exception is rethrown once the
// running calls have ended.
void parallel_for(size_t count, size_t width, const std::function<void(size_t)>& work);

// A counting semaphore. Unlike std::counting_semaphore, it can acquire several units at once.
class Semaphore {
 public:
  class Hold {
   public:
    // Blocks until `units` are free, and holds them until destruction. A request for more than the
    // semaphore's total takes the total.
    Hold(Semaphore& semaphore, size_t units);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

   private:
    Semaphore& semaphore_;
    const size_t units_;
  };

  explicit Semaphore(size_t units) : total_(units), free_(units) {}

 private:
  const size_t total_;
  Mutex mutex_;
  CondVar freed_;
  size_t free_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
