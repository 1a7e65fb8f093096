// Builds the environment variables that send a program's compiles to the relay.
#pragma once

#include <map>

#include "client/relay/session.h"
#include "client/relay/tool.h"

namespace kiln::cli {

// Returns this process's environment, plus `variables` and what the served tools need: the Python
// hook on PYTHONPATH, and the drop-in followed by `preloads` on LD_PRELOAD. `socket` must be in a
// private folder that outlives the program. Throws std::runtime_error.
std::vector<std::string> environment_with_hooks(const Session& session,
                                                const std::vector<Tool>& tools,
                                                const fs::path& socket,
                                                std::vector<fs::path> preloads,
                                                std::map<std::string, std::string> variables);

}  // namespace kiln::cli
