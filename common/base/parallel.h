#pragma once

#include <cstddef>
#include <functional>

#include "common/base/mutex.h"

namespace kiln {

// Calls `work` for each index below `count`, on at most `width` threads, the caller's included.
// After an exception no further index is begun, and the first one is thrown when all have ended.
void parallel_for(size_t count, size_t width, const std::function<void(size_t)>& work);

// Unlike the standard's, it gives several units at once.
class Semaphore {
 public:
  class Hold {
   public:
    // Waits for that many units, or for all if there are not so many.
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
