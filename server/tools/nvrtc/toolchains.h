// The NVRTC installs that a daemon serves. Thread-safe; a toolchain stays until the daemon ends.
#pragma once

#include <map>

#include "common/files/local_files.h"
#include "server/tools/nvrtc/workers.h"

namespace kiln {

struct Toolchain {
  // Loads it and runs its probes. Throws std::runtime_error, saying why it cannot be trusted.
  Toolchain(const NvrtcInstallation& installation, bool try_pch, const WorkerContext& context);

  NvrtcWorkers workers;
  ToolchainInfo info;
  // By which requests name it. Keys hold the build's id alone, and manifests its headers.
  std::string id;
  DigestCache digests;
  LocalFiles headers;
};

class Toolchains {
 public:
  Toolchains(bool try_pch, const WorkerContext& context) : try_pch_(try_pch), context_(context) {}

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
  const bool try_pch_;
  const WorkerContext& context_;
  // Held while one loads, so that look-ups need not wait for that.
  Mutex adding_;
  Mutex mutex_;
  std::vector<std::unique_ptr<Toolchain>> toolchains_ KILN_GUARDED_BY(mutex_);
  std::map<std::string, Toolchain*> by_label_ KILN_GUARDED_BY(mutex_);
  std::string why_none_ KILN_GUARDED_BY(mutex_) = "none was given";
};

}  // namespace kiln
