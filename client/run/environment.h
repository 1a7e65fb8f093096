// The environment in which a program's compiles reach the relay.
#pragma once

#include <map>
#include <optional>

#include "client/relay/flags.h"
#include "common/nvrtc/installation.h"

namespace kiln::cli {

// A path to `file` that a list of paths in a variable can hold, if need be a link in `scratch`.
std::string listable(const fs::path& file, const fs::path& scratch);

// This process's environment, with the Python hook and the drop-in, `named` after that, and
// `variables`. `socket` is in a private folder that outlives the program. Throws
// std::runtime_error.
std::vector<std::string> environment_with_hooks(const RunFlags& flags, const fs::path& socket,
                                                const std::optional<NvrtcInstallation>& named,
                                                std::map<std::string, std::string> variables);

}  // namespace kiln::cli
