// Does the shared tier's background work. It renews the leases, checks the store's health, follows
// the fleet's prunes and keeps the tier within its limits.
#pragma once

#include "server/cache/shared/leases.h"
#include "server/cache/shared/tier_state.h"

namespace kiln {

class TierKeeper {
 public:
  // Surveys the tier (see TierState::survey) before returning, unless the store is out of reach.
  TierKeeper(const SharedOptions& options, GuardedStore& guarded, std::shared_ptr<TierState> known,
             Leases& leases);
  ~TierKeeper();

  // Notes that the tier is in use, which makes surveys more frequent. Thread-safe.
  void note_used() { used_at_ = Clock::now(); }

 private:
  void keep_up();
  void check_health();
  void start_survey_if_due();
  void start_tidying();
  void log_start();

  const Seconds timeout_;
  GuardedStore& store_;
  const std::shared_ptr<TierState> state_;
  Leases& leases_;
  // At most one task of each kind runs at a time. Otherwise a hung folder would leave another stuck
  // thread every second.
  std::future<bool> check_;
  std::future<bool> survey_;
  std::future<bool> tidying_;
  Clock::time_point surveyed_at_ = Clock::now();
  std::atomic<Clock::time_point> used_at_ = Clock::now();
  bool has_logged_start_ = false;
  std::jthread thread_;
};

}  // namespace kiln
