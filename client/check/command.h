// `kiln check`: prints which kernels of binaries will not run on which GPUs. It needs no daemon.
#pragma once

#include "client/check/report/formats.h"
#include "client/console/command.h"

namespace kiln::cli {

struct CheckFlags {
  std::vector<std::string> paths;
  std::vector<std::string> devices;
  std::string driver;
  LaunchFlags launch;
  std::vector<std::string> accept;
  std::string baseline;
  std::string write_baseline;
  bool list = false;
  ReportFlags report;
};

int check(const Common& common, const CheckFlags& flags);

}  // namespace kiln::cli
