// Records which caller holds the lease of each key on this daemon, so that waiters can be told whom
// they wait for. Thread-safe.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "common/base/clock.h"
#include "common/base/mutex.h"

namespace kiln {

class LeaseHolders {
 public:
  struct Holder {
    // As the holder describes itself.
    std::string description;
    Clock::time_point last_heard;
  };

  void set(const std::string& key, Holder holder) {
    const MutexLock lock(mutex_);
    holders_[key] = std::move(holder);
  }

  void erase(const std::string& key) {
    const MutexLock lock(mutex_);
    holders_.erase(key);
  }

  std::optional<Holder> find(const std::string& key) {
    const MutexLock lock(mutex_);
    const auto found = holders_.find(key);
    return found == holders_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  Mutex mutex_;
  std::unordered_map<std::string, Holder> holders_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
