// The tiers in order. It knows keys, manifests and named outputs, and no tool. Thread-safe.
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
  // Searched after `file`, and never changed.
  std::vector<fs::path> read_only_files;
  SharedOptions shared;
  // Caller-made entries can hold host code, so only with this do they come from elsewhere.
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

  // An entry for `key` whose manifest describes `inputs`.
  Found find(const std::string& key, Inputs& inputs, Reach reach);
  // In every tier, as one of several questions that share a budget.
  Found find(const std::string& key, Inputs& inputs, SharedTier::Budget& budget);
  // Null if there is none.
  SharedEntry find_by_id(const std::string& id);
  // The same for an admin's eyes: it does not count as a use, and copies nothing to this machine.
  // Its entry is null if there is none.
  SealedEntry inspect(const std::string& id, bool with_chunks);
  // The caller-made entry of a key, perhaps without its large outputs. Null if there is none.
  SharedEntry peek(const std::string& key, Reach reach);
  // Visits each entry of `key` in any tier once, and keeps those of the shared tier on this
  // machine. Returns false if the shared tier may have more, which it did not give in time.
  bool visit_all(const std::string& key, const std::function<void(const Entry&)>& visit);
  // Call it before storing a caller-made entry. If the key has an entry within `reach`, the log
  // names both writers.
  void log_replacement(const std::string& key, std::string_view writer, Reach reach);
  // Of the newest entry for `key` on this machine.
  std::optional<Manifest> newest_manifest(const std::string& key, Reach reach);

  // Stores it if it may be reused. The shared tier gets it later, and `lease` is held until then.
  SharedEntry store(const std::string& key, Outcome outcome, SharedTier::Lease lease);
  // See StorageWarnings::warning_for.
  std::string storage_warning(const std::string& key) { return warnings_.warning_for(key); }
  // On this machine. Returns the ids that it pushed off the disk, or nothing if it did not get
  // there. An entry that has been pruned by id or by tool is pushed off at once.
  std::optional<std::vector<std::string>> keep(const SealedEntry& sealed);
  // Removes the entries that have these ids or tools, and leaves tombstones so that no copy of them
  // answers again anywhere in the fleet. Throws a ServiceError if the file or the shared tier could
  // not be told; the daemon then goes on trying.
  v1::CacheReport evict(const std::vector<std::string>& ids,
                        const std::vector<std::string>& tools = {});
  // Removes from this machine what has not been used for `max_age`, and the least recently used of
  // the rest down to `max_bytes`. Throws a ServiceError.
  v1::CacheReport prune(uint64_t max_bytes, Seconds max_age);

  bool trusts_caller_entries() const { return trust_caller_entries_; }
  MemoryTier& memory() { return memory_; }
  DiskTier& disk() { return *disks_.front(); }
  // The daemon's own file, and then the read-only caches.
  const std::vector<std::unique_ptr<DiskTier>>& disks() { return disks_; }
  const Tombstones& tombstones() const { return *tombstones_; }
  SharedTier& shared() { return shared_; }

 private:
  Found find(const std::string& key, Inputs& inputs, Reach reach, SharedTier::Budget& budget);
  // Each loads the chunks of what was read from a tier, unless another reader has them in memory.
  bool load_from_disk(DiskTier& tier, SealedEntry& sealed);
  bool load_from_shared(SealedEntry& sealed);
  // Marks the entry and its history, in `tier` and in the shared tier.
  void mark_used(DiskTier& tier, const Entry& entry);
  SealedEntry read_local(const std::string& id, bool with_chunks);
  // Each time is no earlier than any known copy of what it covers, even if clocks disagree.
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
