// The leases that this replica holds in a shared store. SharedTier says what each call means.
// Thread-safe.
#pragma once

#include <set>

#include "common/base/mutex.h"
#include "server/cache/shared/guarded_store.h"

namespace kiln {

class Leases {
 public:
  // It is released when its last copy has gone, which must be before this object has.
  using Lease = std::shared_ptr<const void>;

  // `timeout` bounds each call that is given no budget.
  Leases(GuardedStore& store, Seconds timeout);

  // A lease of which the store knows nothing.
  static Lease unshared();

  Lease try_take(std::string_view key, std::string_view caller, Seconds& budget);
  bool is_held_elsewhere(std::string_view key, std::string_view caller, Seconds& budget);
  std::string caller_of(std::string_view key);
  // Puts off the expiry of each lease that is held.
  void renew();

  void post_empty_result(std::string_view key);
  std::string empty_result_notice(std::string_view key, Seconds& budget);

 private:
  struct Claim {
    std::string name;
    // This replica's random name, then perhaps a space and the description of a caller.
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
