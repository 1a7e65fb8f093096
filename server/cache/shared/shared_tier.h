// The fleet's tier, as one replica uses it. No request waits for it longer than its budget, and
// what it returns is verified. Thread-safe.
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

  // The right to run one key's step for the fleet. It is renewed until its last copy has gone.
  using Lease = Leases::Lease;

  // This machine's copy of an entry, with its chunks or without. Its entry is null if there is
  // none.
  using ReadLocal = std::function<SealedEntry(const std::string& id, bool with_chunks)>;

  // With an empty URL it holds nothing and grants every lease. It is so for caller-made entries
  // too, unless they are trusted or the store is private.
  SharedTier(const SharedOptions& options, bool trust_caller_entries, Counters& counters,
             std::shared_ptr<Tombstones> tombstones, ReadLocal read_local);
  ~SharedTier();

  Budget budget() const { return timeout_; }
  bool is_down() const { return store_.is_down(); }

  std::vector<std::string> ids_in(std::string_view group, Budget& budget);
  // Without their chunks. The ids are of one group.
  std::vector<SealedEntry> get(std::span<const std::string> ids, Budget& budget);
  // Each chunk has a budget of its own. Returns false if one is missing or damaged.
  bool load_chunks(SealedEntry& sealed);
  // Does not wait. `lease` may be null.
  void put_later(SealedEntry sealed, Lease lease);
  // In time, this puts off the entry's expiry, or writes it again if the store has lost it.
  void note_used(const std::string& id);
  // History entries are not counted, except that the count is 0 only once they have gone too.
  size_t pending_uploads();

  bool exists() const { return store_.exists(); }
  bool is_read_only() const { return store_.is_read_only(); }
  bool excludes(std::string_view key_or_id) const;
  // An admin waits for these two, so they get more time than a request does. They return nothing
  // if the tier could not be asked.
  std::optional<std::vector<std::string>> ids_starting_with(const std::string& hex_prefix);
  // The callers' tools whose entries any replica has written to the tier.
  std::optional<std::vector<std::string>> caller_tools();

  // Gives the fleet this replica's tombstone of `id`, and erases the copy that it covers. Returns
  // false if that failed; it is then tried again in the background.
  bool prune(const std::string& id);
  // Call this after pruning this machine's cache by size or age. It drops the uploads of what was
  // removed. A tier that stands in for the user's cache file is pruned likewise, and the result is
  // false if that failed.
  bool follow_local_prune(uint64_t max_bytes, Seconds max_age);

  // In these calls, `caller` describes a caller that runs the step in its own process. It is empty
  // for a step that the daemon runs.
  bool is_leased_elsewhere(std::string_view key, std::string_view caller, Budget& budget);
  // The `caller` that the lease was taken with, on any replica. Empty if that is not known.
  std::string caller_with_lease(std::string_view key);
  // Null if another replica has it. It is granted where the store cannot say, since compiling twice
  // is better than not at all.
  Lease try_lease(std::string_view key, std::string_view caller, Budget& budget);
  // Tells the other replicas that the run under the key's lease gave nothing to store. Call it
  // before giving up the lease. The notice expires as a lease does.
  void post_empty_result(std::string_view key);
  // A text that differs for each such notice. It is empty if there is none, or if that is not
  // known.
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
