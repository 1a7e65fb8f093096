// Takes one CompileRequest through the cache, target by target.
#pragma once

#include "common/base/parallel.h"
#include "server/cache/cache.h"

namespace kiln {

// What the requests of one call share.
struct CallScope {
  Compiler& compiler;
  Cache& cache;
  Counters& counters;
  const std::atomic<bool>& cancelled;
  KnownFiles files;
  // For a request that names none. Null means the daemon's default.
  Toolchain* default_toolchain;
  // Bounds the compiles that the call waits for at once, so that it cannot fill the queue alone.
  Semaphore compiles;
};

// Thread-safe.
class CompileRun : private Demand {
 public:
  // Throws a ServiceError for a request that is malformed. Both must outlive this.
  CompileRun(CallScope& scope, const v1::CompileRequest& request,
             v1::Priority unspecified = v1::INTERACTIVE);

  size_t targets() const;

  // Returns false if some target needs more reach than that.
  bool run(Reach reach, v1::CompileResponse& response);
  // Compiles if it must.
  v1::TargetResult run_one(size_t index);
  v1::Explanation explain(size_t index);

 private:
  bool interactive() const override { return interactive_; }
  bool abandoned() const override { return scope_.cancelled; }
  bool stalled() const override { return scope_.files.stalled(); }

  Toolchain& toolchain() const;
  Found compile(const Plan& plan, Toolchain& toolchain, FileView& files);
  // Sets the result's target and device. Throws a Refusal.
  Plan plan_for(size_t index, Toolchain& toolchain, v1::TargetResult& result) const;
  bool answer(size_t index, Reach reach, v1::TargetResult& result);
  void count(const v1::TargetResult& result);

  CallScope& scope_;
  const v1::CompileRequest& request_;
  const bool interactive_;
};

// Throws a ServiceError that names the flag.
void check_count(std::string_view what, uint64_t count, uint64_t limit, const char* flag);

}  // namespace kiln
