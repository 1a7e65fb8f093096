// Keeps a replica's tombstones in sync with the shared tier's tombstones. Thread-safe.
//
// Each tombstone is a record named "pruned-<id>-<time>", so one listing gives them all, and two
// admins who prune at once do not overwrite each other. The record "last-prune" gets a new random
// text after each prune, so a replica lists the records only when that text has changed.
#pragma once

#include "server/cache/shared/shared_store.h"
#include "server/cache/tombstones.h"

namespace kiln {

// Each call throws what the store throws.
class PruneLog {
 public:
  explicit PruneLog(std::shared_ptr<Tombstones> tombstones) : tombstones_(std::move(tombstones)) {}

  const Tombstones& tombstones() const { return *tombstones_; }

  // Adds the tier's tombstones to this replica's.
  void read(SharedStore& store);
  // Writes this replica's tombstone for `id` to the tier, and erases the tier's copy of the entry
  // if the tombstone covers it.
  void write(SharedStore& store, const std::string& id);
  // Writes some of the tombstones that the last `read` did not find, because the tier was out of
  // reach at the prune or has lost them since.
  void write_missing(SharedStore& store);
  // If `entry` has been pruned, erases it from the tier and returns true. Call this after writing
  // an entry to the tier, since a prune may have happened meanwhile.
  bool erase_if_pruned(SharedStore& store, const Entry& entry);

 private:
  void erase_covered_copy(SharedStore& store, const std::string& id);

  const std::shared_ptr<Tombstones> tombstones_;
  Mutex mutex_;
  // What the last listing found, and the text of "last-prune" just before it.
  PruneTimes listed_ KILN_GUARDED_BY(mutex_);
  std::optional<std::string> listed_after_ KILN_GUARDED_BY(mutex_);
  Clock::time_point next_listing_ KILN_GUARDED_BY(mutex_);
  // The revision of this replica's tombstones at which the listing was found to contain them all.
  std::optional<uint64_t> complete_revision_ KILN_GUARDED_BY(mutex_);
  Clock::time_point next_write_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
