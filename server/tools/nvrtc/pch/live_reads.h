// Passes the files that a running compile opens to a PCH build that runs in parallel, and that has
// no caller of its own to ask for them. Thread-safe.
#pragma once

#include "server/inputs/known_files.h"
#include "server/support/waiters.h"

namespace kiln {

class LiveReads {
 public:
  void add(const std::string& path, const OpenFile& file) {
    const MutexLock lock(mutex_);
    files_.try_emplace(path, file);
    changed_.notify_all();
  }

  // Call this when the compile has ended. Waiting for a file that it did not open then fails.
  void close() {
    const MutexLock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  // Blocks until the compile has looked up `path`, and returns what it found. Returns nothing if
  // the compile ended without doing so.
  std::optional<OpenFile> await(const std::string& path, const Waiters& waiters) {
    MutexLock lock(mutex_);
    while (!files_.contains(path)) {
      if (closed_) return std::nullopt;
      waiters.throw_if_abandoned();
      changed_.wait_until(lock, Clock::now() + Waiters::kPoll);
    }
    return files_.at(path);
  }

 private:
  Mutex mutex_;
  CondVar changed_;
  std::unordered_map<std::string, OpenFile> files_ KILN_GUARDED_BY(mutex_);
  bool closed_ KILN_GUARDED_BY(mutex_) = false;
};

}  // namespace kiln
