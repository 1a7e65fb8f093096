#include "server/cache/shared/tier_keeper.h"

#include "server/support/log.h"

namespace kiln {
namespace {

constexpr Seconds kFirstSurveyTimeout{10};

// How often a replica asks for new prunes. A bucket charges for each question, so a replica that
// has had no request for a while asks less often.
constexpr Seconds kSurveyInterval{0.9};
constexpr Seconds kIdleSurveyInterval{10};
constexpr Seconds kIdleAfter{600};

bool is_idle(const std::future<bool>& task) {
  return !task.valid() || task.wait_for(Seconds(0)) == std::future_status::ready;
}

}  // namespace

TierKeeper::TierKeeper(const SharedOptions& options, GuardedStore& guarded,
                       std::shared_ptr<TierState> known, Leases& leases)
    : timeout_(options.timeout), store_(guarded), state_(std::move(known)), leases_(leases) {
  Seconds budget = timeout_;
  store_.attempt<bool>(budget, [](SharedStore& store) {
    store.ping();
    return true;
  });
  // A replica must not start by answering from a copy that was pruned while it was stopped.
  budget = std::max(timeout_, kFirstSurveyTimeout);
  store_.attempt<bool>(budget, [state = state_](SharedStore& store) {
    state->survey(store, true);
    return true;
  });
  log_start();
  thread_ = every(std::min(Seconds(1), options.lease / 4), [this] { keep_up(); });
}

TierKeeper::~TierKeeper() {
  thread_ = {};
  // The process should not tear down its libraries under a request, unless that request hangs.
  if (survey_.valid()) survey_.wait_for(kSurveyInterval);
  if (!state_->limits.has_claims() || store_.is_read_only()) return;
  Seconds budget = timeout_;
  store_.attempt<bool>(budget, [state = state_](SharedStore& store) {
    state->limits.withdraw_claims(store);
    return true;
  });
}

void TierKeeper::log_start() {
  if (store_.is_down() || std::exchange(has_logged_start_, true)) return;
  const bool shares = state_->caller_entries == TierState::Trust::kShared;
  log::info("using a shared tier",
            {{"address", store_.address()}, {"caller_entries", shares ? "shared" : "not shared"}});
}

void TierKeeper::keep_up() {
  try {
    leases_.renew();
    if (store_.is_down()) check_health();
    if (store_.is_down()) return;
    log_start();
    start_survey_if_due();
    start_tidying();
  } catch (const std::exception& problem) {
    // No thread could be started, or the last survey or tidying failed. The next may do better.
    store_.report_refusal(problem);
  }
}

void TierKeeper::check_health() {
  if (!is_idle(check_)) return;
  if (check_.valid() && check_.get()) return store_.mark_up();
  const bool may_write = !store_.is_read_only();
  check_ = store_.start<bool>([state = state_, timeout = timeout_, may_write](SharedStore& store) {
    try {
      const Clock::time_point asked = Clock::now();
      store.ping();
      if (Clock::now() - asked > timeout) return false;
      state->survey(store, may_write);
      return true;
    } catch (const Unreachable&) {
      return false;
    } catch (const std::exception&) {
      // A store that refuses a command is within reach. The next survey reports the refusal.
      return true;
    }
  });
}

void TierKeeper::start_survey_if_due() {
  const bool is_in_use = Clock::now() - used_at_.load() < kIdleAfter;
  const Seconds interval = is_in_use ? kSurveyInterval : kIdleSurveyInterval;
  if (!is_idle(survey_) || Clock::now() - surveyed_at_ < interval) return;
  if (survey_.valid()) survey_.get();
  surveyed_at_ = Clock::now();
  survey_ =
      store_.start<bool>([state = state_, may_write = !store_.is_read_only()](SharedStore& store) {
        try {
          state->survey(store, may_write);
          if (may_write) state->prunes.write_missing(store);
          return true;
        } catch (const Unreachable&) {
          // An outage is reported by the first request that it affects.
          return false;
        }
      });
}

void TierKeeper::start_tidying() {
  if (!is_idle(tidying_)) return;
  if (tidying_.valid()) tidying_.get();
  tidying_ =
      store_.start<bool>([state = state_, may_write = !store_.is_read_only()](SharedStore& store) {
        store.renew_credentials();
        if (may_write) state->limits.tidy_if_due(store);
        return true;
      });
}

}  // namespace kiln
