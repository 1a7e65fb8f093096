// `kiln warm`.
#pragma once

#include "client/check/report/formats.h"
#include "client/console/command.h"

namespace kiln::cli {

struct WarmFlags {
  std::vector<std::string> manifests;
  // A recording may need several of each.
  std::vector<std::string> nvrtcs;
  std::vector<std::string> nvjitlinks;
  GpuFlags gpus;
  // Its fields replace a manifest's.
  v1::Budget budget;
  bool cache_only = false;
  std::string output_folder;
  ReportFlags report;
};

int warm(const Common& common, const WarmFlags& flags);

}  // namespace kiln::cli
