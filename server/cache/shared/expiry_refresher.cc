#include "server/cache/shared/expiry_refresher.h"

#include "server/step/key.h"
#include "server/support/log.h"

namespace kiln {
namespace {

// The maximum size of the queue and of the set of recently used ids. An entry that is left out is
// noted at a later hit.
constexpr size_t kMaxIds = 100000;
constexpr Seconds kLongestPause{20};

}  // namespace

ExpiryRefresher::ExpiryRefresher(Seconds period, Refresh refresh)
    : period_(period),
      refresh_(std::move(refresh)),
      thread_(every(std::clamp(period / 2, Seconds(0.05), Seconds(1)), [this] {
        while (!stopping_ && refresh_one()) continue;
      })) {}

ExpiryRefresher::~ExpiryRefresher() {
  stopping_ = true;
  thread_ = {};
  if (const auto count = std::ranges::count_if(missed(), std::not_fn(is_history)); count > 0)
    log::info("entries did not reach the shared tier", {{"count", std::to_string(count), true}});
}

std::vector<std::string> ExpiryRefresher::missed() {
  const MutexLock lock(mutex_);
  return {missed_.begin(), missed_.end()};
}

void ExpiryRefresher::note_used(const std::string& id) {
  const MutexLock lock(mutex_);
  if (noted_this_period_.size() < kMaxIds && noted_this_period_.insert(id).second) make_due(id);
}

void ExpiryRefresher::note_missed(const std::string& id) {
  const MutexLock lock(mutex_);
  make_due(id);
  if (due_.contains(id)) missed_.insert(id);
}

void ExpiryRefresher::make_due(const std::string& id) {
  if (queue_.size() < kMaxIds && due_.insert(id).second) queue_.push_back(id);
}

void ExpiryRefresher::cancel(const std::string& id) {
  const MutexLock running(running_);
  const MutexLock lock(mutex_);
  due_.erase(id);
  missed_.erase(id);
}

bool ExpiryRefresher::refresh_one() {
  const MutexLock running(running_);
  MutexLock lock(mutex_);
  if (Clock::now() - period_began_ >= period_ || noted_this_period_.size() >= kMaxIds) {
    noted_this_period_.clear();
    period_began_ = Clock::now();
  }
  if (queue_.empty() || Clock::now() - failed_at_ < pause_) return false;
  const std::string id = std::move(queue_.front());
  queue_.pop_front();
  if (due_.erase(id) == 0) return true;
  const bool was_missed = missed_.contains(id);
  lock.unlock();
  if (refresh_(id, was_missed)) {
    pause_ = {};
    lock.lock();
    missed_.erase(id);
    return true;
  }
  failed_at_ = Clock::now();
  pause_ = std::clamp(pause_ * 1.5, Seconds(0.5), kLongestPause);
  lock.lock();
  if (due_.insert(id).second) queue_.push_back(id);
  // The store may come back empty, so whatever hits from now on is checked again.
  noted_this_period_.clear();
  return false;
}

}  // namespace kiln
