#include "server/support/response_budget.h"

namespace kiln {
namespace {

constexpr uint64_t kBudgetBytes = 32 * kMiB;
// A reservation ends by itself, so that a caller who is slow to read cannot hold up the others.
constexpr std::chrono::seconds kMaxReservationTime{1};

}  // namespace

void ResponseBudget::Share::reserve(uint64_t bytes) {
  if (bytes < kMinBytes) return;
  MutexLock lock(budget_.mutex_);
  while (!budget_.reservations_.contains(this)) {
    const Clock::time_point now = Clock::now();
    std::erase_if(budget_.reservations_,
                  [&](const auto& each) { return each.second.expires <= now; });
    uint64_t reserved = 0;
    Clock::time_point next_expiry = Clock::time_point::max();
    for (const auto& [share, reservation] : budget_.reservations_) {
      reserved += reservation.bytes;
      next_expiry = std::min(next_expiry, reservation.expires);
    }
    if (reserved < kBudgetBytes) {
      budget_.reservations_[this] = {bytes, now + kMaxReservationTime};
    } else {
      budget_.released_.wait_until(lock, next_expiry);
    }
  }
}

void ResponseBudget::Share::release() {
  const MutexLock lock(budget_.mutex_);
  if (budget_.reservations_.erase(this) > 0) budget_.released_.notify_all();
}

}  // namespace kiln
