// Schedules background refreshes of entries in the shared tier. An entry that hits on this machine
// is refreshed once in each period, so that it does not expire. An entry whose upload was missed,
// as during an outage, is refreshed so that it reaches the tier. Thread-safe.
#pragma once

#include <deque>
#include <unordered_set>

#include "common/base/clock.h"
#include "common/base/mutex.h"

namespace kiln {

class ExpiryRefresher {
 public:
  // Refreshes one entry, on a background thread. Returns false if it should be tried again later.
  // `was_missed` says that this machine's copy of the entry has never reached the tier.
  using Refresh = std::function<bool(const std::string& id, bool was_missed)>;

  ExpiryRefresher(Seconds period, Refresh refresh);
  ~ExpiryRefresher();

  void note_used(const std::string& id);
  void note_missed(const std::string& id);
  // Returns the ids of the entries whose upload was missed and that have not reached the tier yet.
  std::vector<std::string> missed();
  // Cancels the entry's refresh. Returns once no refresh of the entry is queued or running.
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
  // The pause after a failed refresh. It grows with each failure, since a store that only lets this
  // replica read refuses for ever.
  Seconds pause_ KILN_GUARDED_BY(running_){0};
  Clock::time_point failed_at_ KILN_GUARDED_BY(running_);
  // The ids that are due, as a queue and as a set. A cancelled id is removed only from the set.
  std::deque<std::string> queue_ KILN_GUARDED_BY(mutex_);
  std::unordered_set<std::string> due_ KILN_GUARDED_BY(mutex_);
  std::unordered_set<std::string> missed_ KILN_GUARDED_BY(mutex_);
  std::unordered_set<std::string> noted_this_period_ KILN_GUARDED_BY(mutex_);
  Clock::time_point period_began_ KILN_GUARDED_BY(mutex_) = Clock::now();
  std::jthread thread_;
};

}  // namespace kiln
