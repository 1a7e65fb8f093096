// The leases that this replica holds in a shared store. SharedTier says what each call means.
// Thread-safe.
#pragma once

#include <set>

#include "common/base/mutex.h"
#include "server/cache/shared/guarded_store.h"

namespace kiln {

class Leases {
 public:
  // A lease is released when its last copy is destroyed, which must happen before this object is
  // destroyed.
  using Lease = std::shared_ptr<const void>;

  // `timeout` bounds each call that is given no budget.
  Leases(GuardedStore& store, Seconds timeout);

  // Returns a lease that is not recorded in the store.
  static Lease unshared();

  Lease try_take(std::string_view key, std::string_view caller, Seconds& budget);
  bool is_held_elsewhere(std::string_view key, std::string_view caller, Seconds& budget);
  std::string caller_of(std::string_view key);
  // Extends the expiry of each lease that this replica holds.
  void renew();

  void post_empty_result(std::string_view key);
  std::string empty_result_notice(std::string_view key, Seconds& budget);

 private:
  struct Claim {
    std::string name;
    // This replica's random name, optionally followed by a space and the description of a caller.
    std::string holder;

    bool operator<(const Claim& other) const {
      return std::tie(name, holder) < std::tie(other.name, other.holder);
    }
  };

  Claim claim_of(std::string_view key, std::string_view caller) const;
  void end(const Claim& claim);
  void release(const Claim& claim);

  GuardedStore& store_;
  const Seconds timeout_;
  const std::string holder_;
  Mutex mutex_;
  // Compiles with different headers may hold one lease together.
  std::multiset<Claim> held_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
