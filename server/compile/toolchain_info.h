// What planning a compile needs to know of an NVRTC build.
#pragma once

#include <optional>

#include "common/launch/target.h"
#include "common/nvrtc/installation.h"

namespace kiln {

struct ToolchainInfo {
  NvrtcInstallation installation;
  // "13.0.88", and the whole line of the PTX banner that names the build.
  std::string version;
  std::string banner;
  // As the driver API counts: 13000.
  uint32_t cuda_version = 0;
  std::vector<uint32_t> architectures;
  std::vector<fs::path> include_folders;
  bool has_no_cache = false;
  bool has_random_seed = false;
  bool has_pch = false;

  // Throws UNKNOWN_TARGET, saying why, unless this build compiles for `target`.
  void check_target(const Target& target) const;
};

}  // namespace kiln
