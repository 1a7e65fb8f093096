#include "common/base/parallel.h"

#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

namespace kiln {

void parallel_for(size_t count, size_t width, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  Mutex mutex;
  std::exception_ptr failure;
  const auto drain = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) work(index);
    } catch (...) {
      next = count;
      const MutexLock lock(mutex);
      if (!failure) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> helpers;
    try {
      for (size_t i = 1; i < std::min(count, width); ++i) helpers.emplace_back(drain);
    } catch (const std::system_error&) {
      // If no more threads can be started, the existing threads do all the work.
    }
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

Semaphore::Hold::Hold(Semaphore& semaphore, size_t units)
    : semaphore_(semaphore), units_(std::min(units, semaphore.total_)) {
  MutexLock lock(semaphore.mutex_);
  while (semaphore.free_ < units_) semaphore.freed_.wait(lock);
  semaphore.free_ -= units_;
}

Semaphore::Hold::~Hold() {
  const MutexLock lock(semaphore_.mutex_);
  semaphore_.free_ += units_;
  semaphore_.freed_.notify_all();
}

}  // namespace kiln
