// The flags of `kiln run`, most of which are for its relay.
#pragma once

#include "client/console/command.h"

namespace kiln::cli {

struct RunFlags {
  std::vector<std::string> command;
  std::string record;
  std::string base_dir;
  bool summary = false;
  // "nvrtc", "all", or empty for none.
  std::string require_hit;
  bool print_nvrtc = false;
  bool verify = false;
  bool explain = false;
  // Empty means all, or with `verify` all that it can check.
  std::vector<std::string> tools;

  bool serves(std::string_view tool) const;
};

}  // namespace kiln::cli
