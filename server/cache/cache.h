// The tiers in order, with a compile behind them. Thread-safe.
#pragma once

#include "server/cache/disk/disk_tier.h"
#include "server/cache/flights.h"
#include "server/cache/memory_tier.h"
#include "server/cache/shared/shared_tier.h"

namespace kiln {

struct CacheOptions {
  fs::path file;
  uint64_t file_bytes = 4096 * kMiB;
  uint64_t memory_bytes = 256 * kMiB;
  // Searched after `file`, and never changed.
  std::vector<fs::path> read_only_files;
  SharedOptions shared;
  // Entries of release 1.0 answer no request.
  bool ignore_unmarked = false;
};

// How far a look-up may go.
enum class Reach { kMemory, kDisk, kShared, kCompiler };

struct Found {
  // Null for a miss.
  SharedEntry entry;
  v1::Origin origin = v1::ORIGIN_UNSPECIFIED;
  // Why an entry that was just compiled is not stored, if it is not.
  std::string not_cached_reason;
};

class Cache {
 public:
  using Compile = std::function<Compiled(const Demand&)>;

  Cache(const CacheOptions& options, const Limits& limits, Counters& counters);

  // An entry for `key` whose manifest describes `files`.
  Found find(const std::string& key, FileView& files, Reach reach);
  // These two give null if there is none.
  SharedEntry find_by_id(const std::string& id);
  SharedEntry newest_local(const std::string& key);

  // After a miss. Of all who ask at once, here or across the fleet, one compiles.
  Found compile_once(const Plan& plan, FileView& files, const Demand& demand,
                     const Compile& compile);

  // Returns the ids that it pushed off the disk, or nothing if it did not get there.
  std::optional<std::vector<std::string>> keep(const SealedEntry& sealed);
  // Removes entries from every tier. Throws a ServiceError if the shared one may still have one.
  v1::CacheReport evict(const std::vector<std::string>& ids);

  MemoryTier& memory() { return memory_; }
  DiskTier& disk() { return *disks_.front(); }

 private:
  Found find(const std::string& key, FileView& files, Reach reach, SharedTier::Budget& budget);
  Found lead(const Plan& plan, FileView& files, Flights::Seat& seat, const Compile& compile);

  const Limits& limits_;
  const bool ignore_unmarked_;
  MemoryTier memory_;
  // The daemon's own file comes first.
  std::vector<std::unique_ptr<DiskTier>> disks_;
  SharedTier shared_;
  Flights flights_;
};

}  // namespace kiln
