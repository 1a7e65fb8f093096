// The NVRTC installs that a daemon serves. Thread-safe; a toolchain stays until the daemon ends.
#pragma once

#include <map>
#include <shared_mutex>

#include "common/files/local_files.h"
#include "server/run/worker_pool.h"

namespace kiln {

struct Toolchain {
  // Loads it and runs its probes. Throws std::runtime_error, saying why it cannot be trusted.
  Toolchain(const NvrtcInstallation& installation, const fs::path& worker_program, bool try_pch,
            const Limits& limits, Counters& counters);

  WorkerPool workers;
  ToolchainInfo info;
  // By which requests name it. Keys hold the build's id alone, and manifests its headers.
  std::string id;
  DigestCache digests;
  LocalFiles headers;
};

class Toolchains {
 public:
  Toolchains(fs::path worker_program, bool try_pch, const Limits& limits, Counters& counters)
      : worker_program_(std::move(worker_program)),
        try_pch_(try_pch),
        limits_(limits),
        counters_(counters) {}

  // Loads a libnvrtc, unless that build is here already with the same header folders. The first
  // is the default. Throws std::runtime_error.
  Toolchain& add(const fs::path& path);

  // Adds the first that the search finds. The reason for a failure is also kept, for callers.
  void add_default();

  // By id or version; empty means the default. Throws UNKNOWN_TOOLCHAIN.
  Toolchain& find(std::string_view name);
  // By its install_label. Null if it has not been added. Does not wait.
  Toolchain* find_install(const std::string& label);
  std::vector<Toolchain*> all();

 private:
  const fs::path worker_program_;
  const bool try_pch_;
  const Limits& limits_;
  Counters& counters_;
  // Held while one loads, so that look-ups need not wait for that.
  std::mutex adding_;
  std::shared_mutex mutex_;
  std::vector<std::unique_ptr<Toolchain>> toolchains_;
  std::map<std::string, Toolchain*> by_label_;
  std::string why_none_ = "none was given";
};

}  // namespace kiln
