// The environment in which a program's NVRTC calls reach the relay.
#pragma once

#include <optional>

#include "common/nvrtc/installation.h"

namespace kiln::cli {

// This process's environment, with the drop-in preloaded, and `named` after it if there is one.
// `socket` is in a private folder that outlives the program. Throws std::runtime_error.
std::vector<std::string> environment_with_drop_in(const fs::path& socket,
                                                  const std::optional<NvrtcInstallation>& named);

}  // namespace kiln::cli
