// Wrappers of std::mutex and std::condition_variable with Clang's thread-safety annotations, which
// the linter checks. The analysis cannot see from inside a lambda that a lock is held, so write
// waits as loops and not with predicates.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#ifdef __clang__
#define KILN_LOCK_ATTRIBUTE(attribute) __attribute__((attribute))
#else
#define KILN_LOCK_ATTRIBUTE(attribute)
#endif
#define KILN_GUARDED_BY(mutex) KILN_LOCK_ATTRIBUTE(guarded_by(mutex))
#define KILN_REQUIRES(mutex) KILN_LOCK_ATTRIBUTE(requires_capability(mutex))

namespace kiln {

class KILN_LOCK_ATTRIBUTE(capability("mutex")) Mutex {
  friend class MutexLock;
  std::mutex mutex_;
};

class KILN_LOCK_ATTRIBUTE(scoped_lockable) MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) KILN_LOCK_ATTRIBUTE(acquire_capability(mutex))
      : lock_(mutex.mutex_) {}
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() KILN_LOCK_ATTRIBUTE(release_capability()) {}

  void unlock() KILN_LOCK_ATTRIBUTE(release_capability()) { lock_.unlock(); }
  void lock() KILN_LOCK_ATTRIBUTE(acquire_capability()) { lock_.lock(); }

 private:
  friend class CondVar;
  std::unique_lock<std::mutex> lock_;
};

class CondVar {
 public:
  void wait(MutexLock& lock) { condition_.wait(lock.lock_); }
  // Returns false if the wait timed out.
  template <class Time>
  bool wait_until(MutexLock& lock, Time time) {
    return condition_.wait_until(lock.lock_, time) == std::cv_status::no_timeout;
  }
  void notify_one() { condition_.notify_one(); }
  void notify_all() { condition_.notify_all(); }

 private:
  std::condition_variable condition_;
};

}  // namespace kiln
