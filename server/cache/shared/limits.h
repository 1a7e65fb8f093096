// Enforces a shared tier's limits on size and age. The limits belong to the tier and not to one
// daemon, so that no daemon removes what the rest of the fleet means to keep. Thread-safe.
//
// - A daemon that was given a limit records it in the tier, and enforces it. But while a daemon
//   with a larger limit runs, the larger one is in force.
// - A daemon that was given none follows the recorded limit, or the default if that is larger.
// - A tier with no record loses nothing. When it first holds half of the default or more, a limit
//   with room for all that it holds is recorded.
//
// The records "max-bytes" and "max-seconds" each hold two numbers: the limit, and the time in
// seconds since 1970 until which a running daemon claims it.
#pragma once

#include <atomic>

#include "server/cache/shared/shared_store.h"

namespace kiln {

// Each call that takes a store throws what the store throws.
class TierLimits {
 public:
  explicit TierLimits(const SharedOptions& options);

  // Reads the tier's limits and records this daemon's, at most once a minute.
  void agree_if_due(SharedStore& store);
  // Returns whether this daemon was given a limit, and so has a claim to withdraw when it stops.
  bool has_claims() const { return bytes_.asked || seconds_.asked; }
  // Withdraws this daemon's claims, so that a daemon with a lower limit can enforce that limit.
  void withdraw_claims(SharedStore& store);

  void count_written(uint64_t bytes) { written_ += bytes; }
  // Removes the files that exceed the limits. Does so once an hour, or after this daemon has
  // written a tenth of the size limit.
  void tidy_if_due(SharedStore& store);

 private:
  struct Limit {
    const std::string record_name;
    const uint64_t by_default;
    const std::optional<uint64_t> asked;
    std::atomic<uint64_t> in_force = asked.value_or(by_default);
  };

  // Sets `limit.in_force`. `held` is the tier's size or its oldest file's age, or 0 if not known.
  static void agree(SharedStore& store, Limit& limit, uint64_t held);

  Limit bytes_;
  Limit seconds_;
  std::atomic<std::time_t> agreed_at_ = 0;
  std::atomic<std::time_t> tidied_at_ = 0;
  std::atomic<uint64_t> written_ = 0;
  std::atomic<bool> withdrawn_ = false;
};

}  // namespace kiln
