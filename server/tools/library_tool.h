// A tool that is one of NVIDIA's libraries, and that the daemon can do without. Its builds are
// looked for when a request needs one, so it may be installed later. Each job has a new worker.
// Thread-safe.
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
  // As adopt, and it comes before any that is found.
  void prefer(const fs::path& path);

  // By id or version. An empty name means the best for the NVRTC at that path, which may be empty
  // too. Throws UNKNOWN_TOOLCHAIN.
  LibraryBuild find(const std::string& wanted, const fs::path& nvrtc);
  // Throws as WorkerPool::run does, or UNKNOWN_TOOLCHAIN if the library does not load.
  void run(const LibraryBuild& build, const Job& job);

 private:
  // Stops when `visit` returns true. Builds may repeat.
  void for_each_build(const fs::path& nvrtc, const std::function<bool(const LibraryBuild&)>& visit);
  v1::Toolchain describe(const LibraryBuild& build) const;
  WorkerPool& pool_of(const LibraryBuild& build);

  const CudaLibrary kind_;
  const std::function<std::vector<fs::path>()> nvrtcs_;
  const WorkerContext& context_;
  Mutex mutex_;
  std::vector<LibraryBuild> preferred_ KILN_GUARDED_BY(mutex_);
  // By id: all that were adopted or have been asked for by id.
  std::map<std::string, LibraryBuild> known_ KILN_GUARDED_BY(mutex_);
  // Held while a library loads, so that hits need not wait for that.
  Mutex pools_mutex_;
  std::map<std::string, WorkerPool> pools_ KILN_GUARDED_BY(pools_mutex_);
};

}  // namespace kiln
