// The NVRTC installs that a daemon serves. Thread-safe; a toolchain stays until the daemon ends.
#pragma once

#include <map>

#include "common/files/local_files.h"
#include "server/tools/nvrtc/workers.h"

namespace kiln {

struct Toolchain {
  // Loads the NVRTC and runs its probes. Throws a std::runtime_error that says why if the build
  // cannot be trusted.
  Toolchain(const NvrtcInstallation& installation, bool try_pch, const WorkerContext& context);

  NvrtcWorkers workers;
  ToolchainInfo info;
  // The id by which requests name this toolchain. Keys hold only the id of the library's build,
  // since manifests cover the headers.
  std::string id;
  DigestCache digests;
  LocalFiles headers;
};

class Toolchains {
 public:
  Toolchains(bool try_pch, const WorkerContext& context) : try_pch_(try_pch), context_(context) {}

  // Loads a libnvrtc, unless that build is loaded already with the same header folders, and returns
  // its toolchain. The first toolchain added is the default. Throws std::runtime_error if the
  // library does not work.
  Toolchain& add(const fs::path& path);

  // Searches for NVRTC, and adds the first library found. Throws std::runtime_error on failure, and
  // also keeps the reason, so that find() can report it to callers.
  void add_default();

  // Returns the toolchain with this id or version, or the default if `name` is empty. Throws a
  // Refusal with UNKNOWN_TOOLCHAIN if there is none.
  Toolchain& find(std::string_view name);
  // Returns the toolchain with this install_label(), or null if it has not been added. Does not
  // wait for a toolchain that is loading.
  Toolchain* find_install(const std::string& label);
  std::vector<Toolchain*> all();

 private:
  const bool try_pch_;
  const WorkerContext& context_;
  // Held while a toolchain loads. It is separate from `mutex_`, so that look-ups do not wait.
  Mutex adding_;
  Mutex mutex_;
  std::vector<std::unique_ptr<Toolchain>> toolchains_ KILN_GUARDED_BY(mutex_);
  std::map<std::string, Toolchain*> by_label_ KILN_GUARDED_BY(mutex_);
  std::string why_none_ KILN_GUARDED_BY(mutex_) = "none was given";
};

}  // namespace kiln
