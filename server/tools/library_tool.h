// A tool that is an optional NVIDIA library: nvJitLink or nvFatbin. Its builds are searched for
// when a request needs one, so the library may be installed after the daemon starts. Each job runs
// in a new worker. Thread-safe.
#pragma once

#include <map>

#include "common/config/cuda_libraries.h"
#include "server/run/worker_pool.h"
#include "server/step/tool.h"

namespace kiln {

class LibraryTool : public Tool {
 public:
  // `nvrtcs` gives the paths of the daemon's NVRTCs, the default first.
  LibraryTool(const CudaLibrary& kind, std::function<std::vector<fs::path>()> nvrtcs,
              const WorkerContext& context)
      : kind_(kind), nvrtcs_(std::move(nvrtcs)), context_(context) {}

  std::string_view name() const override { return kind_.tool; }
  std::vector<v1::Toolchain> builds() override;
  v1::Toolchain adopt(const fs::path& path) override;
  // Adds the build at `path`, which then takes precedence over any build that a search finds.
  // Throws std::runtime_error, as adopt() does.
  void prefer(const fs::path& path);

  // Returns the build whose id or version is `wanted`. If `wanted` is empty, returns the build that
  // best suits the NVRTC at the path `nvrtc`, which may also be empty. Throws a Refusal with
  // UNKNOWN_TOOLCHAIN if there is no such build.
  LibraryBuild find(const std::string& wanted, const fs::path& nvrtc);
  // Runs the job in a worker of `build`. Throws as WorkerPool::run() does, or a Refusal with
  // UNKNOWN_TOOLCHAIN if the library does not load.
  void run(const LibraryBuild& build, const Job& job);

 private:
  // Calls `visit` with each build in order of preference, until it returns true. A build may be
  // visited more than once.
  void for_each_build(const fs::path& nvrtc, const std::function<bool(const LibraryBuild&)>& visit);
  v1::Toolchain describe(const LibraryBuild& build) const;
  WorkerPool& pool_of(const LibraryBuild& build);

  const CudaLibrary kind_;
  const std::function<std::vector<fs::path>()> nvrtcs_;
  const WorkerContext& context_;
  Mutex mutex_;
  std::vector<LibraryBuild> preferred_ KILN_GUARDED_BY(mutex_);
  // The builds that were adopted or have been asked for by id. The key is the id.
  std::map<std::string, LibraryBuild> known_ KILN_GUARDED_BY(mutex_);
  // Held while a library loads. It is separate from `mutex_`, so that hits do not wait for a load.
  Mutex pools_mutex_;
  std::map<std::string, WorkerPool> pools_ KILN_GUARDED_BY(pools_mutex_);
};

}  // namespace kiln
