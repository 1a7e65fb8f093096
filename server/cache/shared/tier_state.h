// What this replica knows of the shared tier as a whole. Operations on the store share ownership of
// this state, since they may outlive the SharedTier.
#pragma once

#include <atomic>

#include "server/cache/shared/limits.h"
#include "server/cache/shared/prune_log.h"

namespace kiln {

struct TierState {
  enum class Trust { kNotYetKnown, kShared, kNotShared };

  TierState(const SharedOptions& options, bool trust_caller_entries,
            std::shared_ptr<Tombstones> tombstones)
      : is_trusted(trust_caller_entries),
        caller_entries(is_trusted ? Trust::kShared : Trust::kNotYetKnown),
        prunes(std::move(tombstones)),
        limits(options) {}

  // Reads what may have changed in the tier: its privacy, its tombstones and its limits. Privacy is
  // checked each time, since a folder can be opened to other users at any time.
  void survey(SharedStore& store, bool may_write) {
    caller_entries = is_trusted || store.is_private() ? Trust::kShared : Trust::kNotShared;
    prunes.read(store);
    if (may_write) limits.agree_if_due(store);
  }

  const bool is_trusted;
  std::atomic<Trust> caller_entries;
  PruneLog prunes;
  TierLimits limits;
};

}  // namespace kiln
