// Records the entries that an admin has pruned by id or by tool. Thread-safe.
//
// Compiling a request again gives the same id, so a tombstone does not ban its id. It holds the
// time of the prune, and covers each copy of the entry that was made until then, wherever that copy
// is. Tombstones are never removed, because a replica can keep its copy for any length of time. The
// cache file and the shared tier each store them.
//
// A tombstone for all entries of a tool is stored in the same way, under an id that spells the
// tool's name.
#pragma once

#include <map>

#include "common/base/mutex.h"
#include "server/cache/entry.h"

namespace kiln {

// The time of each id's latest prune, in microseconds since 1970.
using PruneTimes = std::map<std::string, int64_t>;

// Returns the id of the tombstone that covers all entries of `tool`.
std::string tombstone_id_for_tool(std::string_view tool);
// The inverse of tombstone_id_for_tool. Returns an empty name if `id` is the id of an entry.
std::string tool_in_tombstone_id(std::string_view id);

class Tombstones {
 public:
  // Keeps the later time for an id that already has a tombstone.
  void add(const PruneTimes& times);

  // Returns whether this copy of the entry was pruned.
  bool cover(const Entry& entry) const;
  // Returns the tools that have been pruned as a whole.
  std::vector<std::string> tools() const;
  // Returns the time of the id's latest prune. Returns -1, which is earlier than every entry, for
  // an id that was never pruned.
  int64_t pruned_at(const std::string& id) const;
  // Returns the tombstones that `stored` lacks, or has only with an earlier time.
  PruneTimes missing_from(const PruneTimes& stored) const;
  // Returns a number that changes whenever the tombstones do.
  uint64_t revision() const;

 private:
  mutable Mutex mutex_;
  PruneTimes times_ KILN_GUARDED_BY(mutex_);
  uint64_t revision_ KILN_GUARDED_BY(mutex_) = 0;
};

}  // namespace kiln
