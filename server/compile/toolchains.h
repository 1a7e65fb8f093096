// The NVRTC builds that a daemon serves. Thread-safe; a toolchain stays until the daemon ends.
#pragma once

#include <shared_mutex>

#include "common/files/local_files.h"
#include "server/compile/worker_pool.h"

namespace kiln {

struct Toolchain {
  Toolchain(const NvrtcInstallation& installation, const fs::path& worker_program,
            const Limits& limits, Counters& counters);

  const ToolchainInfo& info() const { return workers.info(); }

  WorkerPool workers;
  DigestCache digests;
  LocalFiles headers;
};

class Toolchains {
 public:
  Toolchains(fs::path worker_program, const Limits& limits, Counters& counters)
      : worker_program_(std::move(worker_program)), limits_(limits), counters_(counters) {}

  // Loads a libnvrtc, unless that build is here already, and proves it with a test compile.
  // The first is the default. Throws std::runtime_error.
  Toolchain& add(const fs::path& path);

  // Adds the first that the search finds. The reason for a failure is also kept, for callers.
  void add_default();

  // By id or version; empty means the default. Throws UNKNOWN_TOOLCHAIN.
  Toolchain& find(std::string_view name);
  std::vector<Toolchain*> all();

 private:
  void self_test(Toolchain& toolchain);

  const fs::path worker_program_;
  const Limits& limits_;
  Counters& counters_;
  // Held while one loads, so that look-ups need not wait for that.
  std::mutex adding_;
  std::shared_mutex mutex_;
  std::vector<std::unique_ptr<Toolchain>> toolchains_;
  std::string why_none_ = "none was given";
};

}  // namespace kiln
