// Runs plans through NVRTC: queued, in a worker, and with a precompiled header where one helps.
// Thread-safe. It caches no results.
#pragma once

#include "server/compile/likely_reads.h"
#include "server/compile/pch_cache.h"
#include "server/compile/scheduler.h"
#include "server/compile/toolchains.h"

namespace kiln {

struct CompilerOptions {
  fs::path worker_program;
  uint32_t workers = 1;
  Limits limits;
  uint64_t pch_bytes = 2048 * kMiB;
  fs::path pch_folder = "/tmp";
  uint64_t header_cache_bytes = 32 * kMiB;
};

struct Compiled {
  NvrtcOutput output;
  Manifest manifest;
  double seconds = 0;
  // The same key and manifest would give the same output again.
  bool repeatable = false;
  // It was made with a precompiled header, and is sure to be what it would be without.
  bool stood_with_pch = false;
};

class Compiler {
 public:
  Compiler(CompilerOptions options, Counters& counters);

  // An error in the source is a result. What depends on the moment or the caller is thrown, as
  // a Refusal or a ServiceError.
  Compiled compile(const Plan& plan, Toolchain& toolchain, FileView& files, const Demand& demand);

  const Limits& limits() const { return options_.limits; }
  Toolchains& toolchains() { return toolchains_; }
  BlobStore& blobs() { return blobs_; }
  Scheduler& scheduler() { return scheduler_; }
  uint64_t pch_bytes() { return pchs_.bytes(); }

 private:
  Compiled run(const Plan& plan, WorkerPool& workers, FileView& files, const Demand& demand,
               const PchCache::Visit* with_pch);

  const CompilerOptions options_;
  Counters& counters_;
  BlobStore blobs_;
  Toolchains toolchains_;
  Scheduler scheduler_;
  PchCache pchs_;
  LikelyReads likely_reads_;
};

}  // namespace kiln
