// What planning a compile needs to know of an NVRTC build.
#pragma once

#include <optional>

#include "common/launch/target.h"
#include "common/nvrtc/installation.h"

namespace kiln {

struct ToolchainInfo {
  NvrtcInstallation installation;
  // `version` is like "13.0.88". `banner` adds the build id from the header of NVRTC's PTX.
  std::string version;
  std::string banner;
  // The version in the driver API's format, such as 13000.
  uint32_t cuda_version = 0;
  std::vector<uint32_t> architectures;
  std::vector<fs::path> include_folders;
  // Whether the build accepts the options --no-cache and --frandom-seed.
  bool has_no_cache = false;
  bool has_random_seed = false;
  // Empty if its compiles may use precompiled headers.
  std::string no_pch_reason;

  // Returns whether NVRTC puts the working directory before a relative path, as it does since 13.1.
  bool makes_paths_absolute() const { return cuda_version >= 13010; }
  // Returns whether a diagnostic's file is built into NVRTC, is one of the toolchain's headers, or
  // is a stand-in header.
  bool owns_file(std::string_view file) const;
  bool supports(const Target& target) const;

  std::vector<std::string> target_names() const;
  // Throws a Refusal with UNKNOWN_TARGET that says why, unless this build compiles for `target`.
  void check_target(const Target& target) const;
};

}  // namespace kiln
