// The cache, which searches its tiers in order: memory, disk, and the shared tier. It deals in
// keys, manifests and named outputs, and knows nothing of any tool. Thread-safe.
#pragma once

#include "server/cache/disk/disk_tier.h"
#include "server/cache/loaded_entries.h"
#include "server/cache/memory_tier.h"
#include "server/cache/shared/shared_tier.h"
#include "server/cache/storage_warnings.h"
#include "server/step/inputs.h"

namespace kiln {

struct CacheOptions {
  fs::path file;
  uint64_t file_bytes = 4096 * kMiB;
  uint64_t memory_bytes = 256 * kMiB;
  // These caches are searched after `file`, and are never changed.
  std::vector<fs::path> read_only_files;
  SharedOptions shared;
  // Caller-made entries can hold host code. Unless this is set, they are not taken from sources
  // that others could have written.
  bool trust_caller_entries = false;
};

// The last tier that a look-up may ask.
enum class Reach { kMemory, kDisk, kShared };

struct Found {
  // Null for a miss.
  SharedEntry entry;
  v1::Origin origin = v1::ORIGIN_UNSPECIFIED;

  explicit operator bool() const { return entry != nullptr; }
};

class Cache {
 public:
  Cache(const CacheOptions& options, Counters& counters);

  // Returns an entry for `key` whose manifest describes `inputs`, or an empty Found for a miss.
  Found find(const std::string& key, Inputs& inputs, Reach reach);
  // Like the `find` above, but searches every tier. The time spent on the shared tier is subtracted
  // from `budget`, which several look-ups can share.
  Found find(const std::string& key, Inputs& inputs, SharedTier::Budget& budget);
  // Returns null if no tier has the entry.
  SharedEntry find_by_id(const std::string& id);
  // Like `find_by_id`, but for an admin's commands: it does not count as a use, and copies nothing
  // to this machine. The result's `entry` is null if no tier has the entry.
  SealedEntry inspect(const std::string& id, bool with_chunks);
  // Returns the caller-made entry for `key`, which may lack its large outputs. Returns null if
  // there is no such entry.
  SharedEntry peek(const std::string& key, Reach reach);
  // Visits each entry for `key` in any tier once, and copies the shared tier's entries to this
  // machine. Returns false if the shared tier may have more entries, which it did not deliver in
  // time.
  bool visit_all(const std::string& key, const std::function<void(const Entry&)>& visit);
  // Logs the old and the new writer if `key` already has an entry within `reach`. Call this before
  // storing a caller-made entry.
  void log_replacement(const std::string& key, std::string_view writer, Reach reach);
  // Returns the manifest of the newest entry for `key` on this machine.
  std::optional<Manifest> newest_manifest(const std::string& key, Reach reach);

  // Returns an entry for `outcome`, and stores the entry if `outcome.reuse` is kStore. The upload
  // to the shared tier happens later, and `lease` is held until then.
  SharedEntry store(const std::string& key, Outcome outcome, SharedTier::Lease lease);
  // See StorageWarnings::warning_for.
  std::string storage_warning(const std::string& key) { return warnings_.warning_for(key); }
  // Stores the entry in this machine's tiers only. Returns the ids of the entries that were evicted
  // from the disk, or nothing if the disk could not be written. An entry that has been pruned by id
  // or by tool is itself evicted at once.
  std::optional<std::vector<std::string>> keep(const SealedEntry& sealed);
  // Removes the entries that have these ids or tools, and leaves tombstones so that no copy of them
  // answers again anywhere in the fleet. Throws a ServiceError if the file or the shared tier could
  // not be updated. The daemon then keeps retrying in the background.
  v1::CacheReport evict(const std::vector<std::string>& ids,
                        const std::vector<std::string>& tools = {});
  // Removes from this machine the entries that have not been used for `max_age`, and then the least
  // recently used entries until the rest fit in `max_bytes`. Throws a ServiceError on failure.
  v1::CacheReport prune(uint64_t max_bytes, Seconds max_age);

  bool trusts_caller_entries() const { return trust_caller_entries_; }
  MemoryTier& memory() { return memory_; }
  DiskTier& disk() { return *disks_.front(); }
  // Returns the daemon's own file, followed by the read-only caches.
  const std::vector<std::unique_ptr<DiskTier>>& disks() { return disks_; }
  const Tombstones& tombstones() const { return *tombstones_; }
  SharedTier& shared() { return shared_; }

 private:
  Found find(const std::string& key, Inputs& inputs, Reach reach, SharedTier::Budget& budget);
  // These two load the chunks of an entry that was read from a tier, unless another reader already
  // has them in memory. They return false on failure.
  bool load_from_disk(DiskTier& tier, SealedEntry& sealed);
  bool load_from_shared(SealedEntry& sealed);
  // Marks the entry and its history entry as used, in `tier` and in the shared tier.
  void mark_used(DiskTier& tier, const Entry& entry);
  SealedEntry read_local(const std::string& id, bool with_chunks);
  // These two choose the times of new tombstones. Each time is no earlier than any known copy of
  // the entries that the tombstone covers, even if clocks disagree.
  void plan_tombstones(const std::string& id, PruneTimes& times);
  int64_t time_for_tool_tombstone(const std::string& tool);
  // The disk tiers to search. Untrusted caller-made entries use only the daemon's own file.
  std::span<const std::unique_ptr<DiskTier>> disks_for(std::string_view key_or_id) const;

  const bool trust_caller_entries_;
  const std::shared_ptr<Tombstones> tombstones_ = std::make_shared<Tombstones>();
  MemoryTier memory_;
  LoadedEntries loaded_;
  // The daemon's own file comes first.
  std::vector<std::unique_ptr<DiskTier>> disks_;
  SharedTier shared_;
  StorageWarnings warnings_;
};

}  // namespace kiln
