// Which entries the shared tier must be reminded of: those that hit on this machine, once in each
// period, and those that missed it during an outage. Thread-safe.
#pragma once

#include <deque>
#include <unordered_set>

#include "common/base/clock.h"
#include "common/base/mutex.h"

namespace kiln {

class ExpiryRefresher {
 public:
  // It runs on a thread of its own, and returns false if it should be tried again later.
  // `was_missed` says that this machine's copy of the entry has never reached the tier.
  using Refresh = std::function<bool(const std::string& id, bool was_missed)>;

  ExpiryRefresher(Seconds period, Refresh refresh);
  ~ExpiryRefresher();

  void note_used(const std::string& id);
  void note_missed(const std::string& id);
  // The ids of the entries that missed it and have not got there yet.
  std::vector<std::string> missed();
  // Returns once no refresh of it is due or running.
  void cancel(const std::string& id);

 private:
  // Returns false if there is nothing more to do for now.
  bool refresh_one();
  void make_due(const std::string& id) KILN_REQUIRES(mutex_);

  const Seconds period_;
  const Refresh refresh_;
  std::atomic<bool> stopping_ = false;
  Mutex running_;
  Mutex mutex_;
  // It grows with each failure, since a store that only lets this replica read refuses for ever.
  Seconds pause_ KILN_GUARDED_BY(running_){0};
  Clock::time_point failed_at_ KILN_GUARDED_BY(running_);
  // In order, and as a set. Only the set loses those that are cancelled.
  std::deque<std::string> queue_ KILN_GUARDED_BY(mutex_);
  std::unordered_set<std::string> due_ KILN_GUARDED_BY(mutex_);
  std::unordered_set<std::string> missed_ KILN_GUARDED_BY(mutex_);
  std::unordered_set<std::string> noted_this_period_ KILN_GUARDED_BY(mutex_);
  Clock::time_point period_began_ KILN_GUARDED_BY(mutex_) = Clock::now();
  std::jthread thread_;
};

}  // namespace kiln
