// `kiln warm`: compiles everything that manifests and recordings list, so that later calls hit the
// cache.
#pragma once

#include "client/check/report/formats.h"
#include "client/console/command.h"

namespace kiln::cli {

struct WarmFlags {
  // Manifests, and folders that hold recordings.
  std::vector<std::string> inputs;
  // The values of --nvrtc and --nvjitlink. A recording may need several builds of each library.
  std::vector<std::string> nvrtcs;
  std::vector<std::string> nvjitlinks;
  GpuFlags gpus;
  // Each field that is set here overrides the same field of a manifest's budget.
  v1::Budget budget;
  bool cache_only = false;
  std::string output_folder;
  ReportFlags report;
};

int warm(const Common& common, const WarmFlags& flags);

}  // namespace kiln::cli
