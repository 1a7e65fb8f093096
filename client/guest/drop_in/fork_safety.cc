#include "client/guest/drop_in/fork_safety.h"

#include <pthread.h>

#include <memory>

namespace kiln::dropin {
namespace {

// Constant-initialised, since another library's constructor may call NVRTC before ours has run.
std::mutex tables_mutex;
std::shared_mutex forks_mutex;

[[gnu::constructor]] void watch_forks() {
  ::pthread_atfork(
      [] {
        forks_mutex.lock();
        tables_mutex.lock();
      },
      [] {
        tables_mutex.unlock();
        forks_mutex.unlock();
      },
      [] {
        tables_mutex.unlock();
        // A shared_mutex identifies its writer by thread id, and the child's thread has another id.
        // So the child cannot unlock the mutex, and makes it anew.
        std::construct_at(&forks_mutex);
      });
}

}  // namespace

std::unique_lock<std::mutex> lock_tables() { return std::unique_lock(tables_mutex); }

std::shared_lock<std::shared_mutex> hold_off_forks() { return std::shared_lock(forks_mutex); }

}  // namespace kiln::dropin
