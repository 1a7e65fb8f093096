// `kiln warm`: compiles all that manifests and recordings list, so that later calls hit the cache.
#pragma once

#include "client/check/report/formats.h"
#include "client/console/command.h"

namespace kiln::cli {

struct WarmFlags {
  // Manifests, and folders that hold recordings.
  std::vector<std::string> inputs;
  // A recording may need several builds of each library.
  std::vector<std::string> nvrtcs;
  std::vector<std::string> nvjitlinks;
  GpuFlags gpus;
  // The fields that are set replace those of a manifest's budget.
  v1::Budget budget;
  bool cache_only = false;
  std::string output_folder;
  ReportFlags report;
};

int warm(const Common& common, const WarmFlags& flags);

}  // namespace kiln::cli
