// The tiers in order, with a compile behind them. Thread-safe.
#pragma once

#include "server/cache/disk_tier.h"
#include "server/cache/flights.h"
#include "server/cache/memory_tier.h"
#include "server/cache/shared_tier.h"

namespace kiln {

struct CacheOptions {
  fs::path file;
  uint64_t file_bytes = 4096 * kMiB;
  uint64_t memory_bytes = 256 * kMiB;
  // Searched after `file`, and never changed.
  std::vector<fs::path> read_only_files;
  SharedOptions shared;
};

// How far a look-up may go.
enum class Reach { kMemory, kDisk, kShared, kCompiler };

struct Found {
  // Null for a miss.
  SharedEntry entry;
  v1::Origin origin = v1::ORIGIN_UNSPECIFIED;
};

class Cache {
 public:
  using Compile = std::function<Compiled(const Demand&)>;

  Cache(const CacheOptions& options, const Limits& limits, Counters& counters);

  // An entry for `key` whose manifest describes `files`.
  Found find(const std::string& key, FileView& files, Reach reach);
  // The first entry of the group that is `wanted`, newest first within each tier.
  Found find(std::string_view group, const std::function<bool(const Entry&)>& wanted, Reach reach);

  // After a miss. Of all who ask at once, here or across the fleet, one compiles.
  Found compile_once(const Plan& plan, FileView& files, const Demand& demand,
                     const Compile& compile);

  // Returns whether it reached the disk.
  bool keep(const SealedEntry& sealed);

  MemoryTier& memory() { return memory_; }
  DiskTier& disk() { return *disks_.front(); }

 private:
  Found lead(const Plan& plan, FileView& files, const Demand& demand, const Compile& compile);

  const Limits& limits_;
  MemoryTier memory_;
  // The daemon's own file comes first.
  std::vector<std::unique_ptr<DiskTier>> disks_;
  SharedTier shared_;
  Flights flights_;
};

}  // namespace kiln
