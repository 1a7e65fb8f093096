// Runs NVRTC calls in a WorkerPool, and answers the workers' questions about files. Thread-safe.
#pragma once

#include "common/nvrtc/call.h"
#include "server/inputs/look_up_recorder.h"
#include "server/run/worker_pool.h"
#include "server/tools/nvrtc/toolchain_info.h"
#include "server/tools/nvrtc/volatile_macros.h"

namespace kiln {

struct NvrtcJob {
  const NvrtcCall& call;
  LookUpRecorder& recorder;
  // The volatile macros of each file that the compile reads are merged into this.
  VolatileMacros& volatile_macros;
  const Waiters& waiters;
  bool strict = false;
  // The descriptor of the file that NVRTC opens as kPchPath, or -1.
  int pch = -1;
  // Shows NVRTC a date and a time that are not the true ones.
  bool other_clock = false;
};

// Returns the volatile macros that the header uses. The scan is done once, and kept with `header`.
const VolatileMacros& volatile_macros_in(const FileContent& header);

class NvrtcWorkers {
 public:
  // Starts the pool, without precompiled headers if NVRTC cannot start with them. Throws a
  // std::runtime_error that says why if NVRTC does not work at all.
  NvrtcWorkers(const NvrtcInstallation& installation, bool try_pch, const WorkerContext& context);

  const ToolchainInfo& info() const { return info_; }
  std::string sandbox() const { return pool_->sandbox(); }
  // Precompiled headers work only among the workers of one generation.
  pid_t generation() const { return pool_->generation(); }

  // Throws as WorkerPool::run does.
  NvrtcOutput run(const NvrtcJob& job);

 private:
  void start(bool try_pch, const WorkerContext& context);

  ToolchainInfo info_;
  std::unique_ptr<WorkerPool> pool_;
};

}  // namespace kiln
