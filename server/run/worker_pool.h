// The long-lived processes in which one toolchain compiles. Thread-safe. It starts as many as
// are asked for at once; the Scheduler bounds that.
#pragma once

#include <memory>

#include "common/nvrtc/call.h"
#include "server/inputs/look_up_recorder.h"
#include "server/run/zygote.h"
#include "server/support/waiters.h"

namespace kiln {

struct Job {
  const NvrtcCall& call;
  Reading& reading;
  const Demand& demand;
  bool strict = false;
  // The file behind kPchPath, or -1.
  int pch = -1;
  // Shows NVRTC a date and a time that are not the true ones.
  bool other_clock = false;
};

class WorkerPool {
 public:
  // Goes on with no precompiled headers if NVRTC cannot start with them. Throws
  // std::runtime_error, saying why it does not work at all.
  WorkerPool(const NvrtcInstallation& installation, fs::path program, bool try_pch,
             const Limits& limits, Counters& counters);
  ~WorkerPool();

  const ToolchainInfo& info() const { return info_; }
  const std::string& sandbox() const { return sandbox_; }
  // Precompiled headers work only among the workers of one generation.
  pid_t generation();

  // A compile that is past a limit or crashes twice throws a Refusal, and one that nobody wants
  // any more a ServiceError. Whatever is thrown, its worker is killed.
  NvrtcOutput run(const Job& job);

 private:
  class Worker;

  std::unique_ptr<Worker> take();
  std::unique_ptr<Worker> fork();

  const fs::path program_;
  bool try_pch_;
  const Limits& limits_;
  Counters& counters_;
  std::mutex mutex_;
  std::shared_ptr<Zygote> zygote_;
  std::vector<std::unique_ptr<Worker>> idle_;
  ToolchainInfo info_;
  std::string sandbox_;
};

}  // namespace kiln
