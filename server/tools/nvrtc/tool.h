// Runs plans through NVRTC: queued, in a worker, and with a precompiled header where one helps.
// Thread-safe. It caches no results.
#pragma once

#include "server/inputs/likely_reads.h"
#include "server/run/scheduler.h"
#include "server/tools/nvrtc/pch/cache.h"
#include "server/tools/nvrtc/toolchains.h"

namespace kiln {

struct CompilerOptions {
  fs::path worker_program;
  uint32_t workers = 1;
  Limits limits;
  uint64_t pch_bytes = 2048 * kMiB;
  fs::path pch_folder = "/tmp";
  uint64_t header_cache_bytes = 32 * kMiB;
};

// For `kiln explain` and the log. Each is empty where there is nothing to explain.
struct Reasons {
  // The same key and manifest might not give the same output again.
  std::string not_cached;
  std::string no_pch;
};

struct Compiled {
  NvrtcOutput output;
  Manifest manifest;
  double seconds = 0;
  // False if a file changed under the compile. The output is then for its own caller alone.
  bool consistent = true;
  bool used_pch = false;
  Reasons reasons;
};

class Compiler {
 public:
  Compiler(CompilerOptions options, Counters& counters);

  // An error in the source is a result. What depends on the moment or the caller is thrown, as
  // a Refusal or a ServiceError.
  Compiled compile(const Plan& plan, Toolchain& toolchain, FileView& files, const Demand& demand);

  // What the plan itself shows, or else what its last compile here did.
  Reasons reasons_for(const Plan& plan);

  const Limits& limits() const { return options_.limits; }
  Toolchains& toolchains() { return toolchains_; }
  BlobStore& blobs() { return blobs_; }
  Scheduler& scheduler() { return scheduler_; }
  uint64_t pch_bytes() { return pchs_.bytes(); }

 private:
  // With a PCH, `used_pch` is set only if the output is sure to be what it would be without.
  Compiled run(const Plan& plan, WorkerPool& workers, FileView& files, const Demand& demand,
               const PchCache::Visit* with_pch);
  void report(const Plan& plan, const Compiled& compiled);

  const CompilerOptions options_;
  Counters& counters_;
  BlobStore blobs_;
  Toolchains toolchains_;
  Scheduler scheduler_;
  PchCache pchs_;
  LikelyReads likely_reads_;
  std::mutex reasons_mutex_;
  // By key.
  Lru<Reasons> recent_reasons_{1024};
};

}  // namespace kiln
