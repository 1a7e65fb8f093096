// Which NVRTC a program would load, and how the drop-in takes its place.
#pragma once

#include "common/nvrtc/installation.h"

namespace kiln::cli {

// In the order that docs/frameworks.md gives. Throws std::runtime_error if there is none.
NvrtcInstallation nvrtc_for(const std::vector<std::string>& command);

// The drop-in, at a path for LD_PRELOAD. `scratch` is a private folder that outlives the program.
fs::path stage_drop_in(const NvrtcInstallation& real, const fs::path& scratch);

}  // namespace kiln::cli
