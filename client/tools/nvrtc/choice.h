// Which NVRTC a program has. Each process loads its own, and its drop-in tells the relay which.
#pragma once

#include "client/relay/flags.h"
#include "common/nvrtc/installation.h"

namespace kiln::cli {

// The library that a process loaded from `path`. Throws std::runtime_error if Kiln cannot use it.
NvrtcInstallation loaded_nvrtc(const fs::path& path);

// The library that --nvrtc names, or else the first in the command's environment, in the order that
// docs/reference/tools/nvrtc.md gives. That is only a guess. Throws std::runtime_error if there is
// none.
NvrtcInstallation likely_nvrtc(const Common& common, const RunFlags& flags);

// "PATH (build ID)".
std::string nvrtc_label(const NvrtcInstallation& nvrtc);

}  // namespace kiln::cli
