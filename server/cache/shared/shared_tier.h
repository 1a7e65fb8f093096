// One replica's access to the fleet's shared tier. No request waits for the tier longer than its
// time budget, and every entry from the tier is verified. Thread-safe.
#pragma once

#include <set>
#include <span>

#include "server/cache/entry.h"
#include "server/cache/shared/expiry_refresher.h"
#include "server/cache/shared/guarded_store.h"
#include "server/cache/shared/leases.h"
#include "server/cache/shared/tier_keeper.h"
#include "server/cache/shared/upload_queue.h"
#include "server/cache/tombstones.h"

namespace kiln {

class SharedTier {
 public:
  // What is left of the time that one request may spend on the tier.
  using Budget = Seconds;

  // The right to run one key's step for the fleet. The lease is renewed until its last copy is
  // destroyed.
  using Lease = Leases::Lease;

  // Returns this machine's copy of an entry, with or without its chunks. The result's `entry` is
  // null if this machine has no copy.
  using ReadLocal = std::function<SealedEntry(const std::string& id, bool with_chunks)>;

  // With an empty URL, the tier holds nothing and grants every lease. The tier also behaves that
  // way for caller-made entries, unless they are trusted or the store is private.
  SharedTier(const SharedOptions& options, bool trust_caller_entries, Counters& counters,
             std::shared_ptr<Tombstones> tombstones, ReadLocal read_local);
  ~SharedTier();

  Budget budget() const { return timeout_; }
  bool is_down() const { return store_.is_down(); }

  std::vector<std::string> ids_in(std::string_view group, Budget& budget);
  // Returns the entries that exist, without their chunks. All the ids must belong to one group.
  std::vector<SealedEntry> get(std::span<const std::string> ids, Budget& budget);
  // Fetches the entry's chunks, each with its own time budget. Returns false if a chunk is missing
  // or damaged.
  bool load_chunks(SealedEntry& sealed);
  // Queues the entry for upload, and returns at once. `lease` may be null.
  void put_later(SealedEntry sealed, Lease lease);
  // Schedules a background refresh, which extends the entry's expiry, or uploads the entry again if
  // the store has lost it.
  void note_used(const std::string& id);
  // Returns the number of entries that have yet to reach the tier. History entries are not counted,
  // except that the result is at least 1 while any of them is pending.
  size_t pending_uploads();

  bool exists() const { return store_.exists(); }
  bool is_read_only() const { return store_.is_read_only(); }
  bool excludes(std::string_view key_or_id) const;
  // An admin waits for these two, so they get more time than a request does. They return nothing
  // if the tier could not be asked.
  std::optional<std::vector<std::string>> ids_starting_with(const std::string& hex_prefix);
  // Returns the tools whose caller-made entries any replica has written to the tier.
  std::optional<std::vector<std::string>> caller_tools();

  // Writes this replica's tombstone for `id` to the tier, and erases the copy that the tombstone
  // covers. Returns false on failure, and then retries in the background.
  bool prune(const std::string& id);
  // Cancels the uploads of entries that are no longer on this machine. Call this after pruning this
  // machine's cache by size or age. If the tier stands in for the user's cache file (see
  // `is_automatic`), it is pruned to the same limits, and the result is false if that failed.
  bool follow_local_prune(uint64_t max_bytes, Seconds max_age);

  // In these calls, `caller` describes a caller that runs the step in its own process. It is empty
  // for a step that the daemon runs.
  bool is_leased_elsewhere(std::string_view key, std::string_view caller, Budget& budget);
  // Returns the `caller` that the key's lease was taken with, on any replica. Returns "" if that is
  // not known.
  std::string caller_with_lease(std::string_view key);
  // Takes the key's lease. Returns null if another replica holds it. If the store cannot be asked,
  // the lease is granted, since compiling twice is better than not compiling.
  Lease try_lease(std::string_view key, std::string_view caller, Budget& budget);
  // Tells the other replicas that the run under the key's lease gave nothing to store. Call it
  // before giving up the lease. The notice expires as a lease does.
  void post_empty_result(std::string_view key);
  // Returns a text that identifies the key's current notice from `post_empty_result`, and differs
  // for each notice. Returns "" if there is no notice, or if the store cannot be asked.
  std::string empty_result_notice(std::string_view key, Budget& budget);

 private:
  // These two return false if the store was out of reach, or refused.
  bool put(const std::shared_ptr<const SealedEntry>& sealed);
  bool refresh(const std::string& id, bool was_missed);
  std::optional<bool> erase_if_pruned(const SharedEntry& entry);
  void record_caller_tool(const std::string& tool);

  const Seconds timeout_;
  Counters& counters_;
  const bool is_automatic_;
  GuardedStore store_;
  const std::shared_ptr<TierState> state_;
  const ReadLocal read_local_;
  Leases leases_;
  Mutex tools_mutex_;
  std::set<std::string> recorded_tools_ KILN_GUARDED_BY(tools_mutex_);
  std::optional<TierKeeper> keeper_;
  std::optional<ExpiryRefresher> expiry_refresher_;
  std::optional<UploadQueue> uploads_;
};

}  // namespace kiln
