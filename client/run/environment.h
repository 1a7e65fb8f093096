// The environment in which a program's compiles reach the relay.
#pragma once

#include <map>

#include "client/relay/session.h"
#include "client/relay/tool.h"

namespace kiln::cli {

// This process's environment with `variables`, and with what the served tools need: the Python
// hook, and the drop-in followed by `preloads`. `socket` is in a private folder that outlives the
// program. Throws std::runtime_error.
std::vector<std::string> environment_with_hooks(const Session& session,
                                                const std::vector<Tool>& tools,
                                                const fs::path& socket,
                                                std::vector<fs::path> preloads,
                                                std::map<std::string, std::string> variables);

}  // namespace kiln::cli
