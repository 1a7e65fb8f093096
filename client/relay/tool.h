// A compiler that Kiln serves, as the tool.toml in its folder declares it.
#pragma once

#include <vector>

#include "common/base/files.h"

namespace kiln::cli {

struct Tool {
  // The name of the tool's folder, which is also its name in flags, in JSON and in the daemon.
  std::string name;
  // Words for messages. In "41 Triton kernels", the label is "Triton" and the unit is "kernel".
  std::string label;
  std::string unit;
  // Importing any of these Python packages loads the tool's hook.
  std::vector<std::string> python_packages;
  // Whether the tool has code in the preloaded drop-in library.
  bool drop_in = false;
};

// Returns the installed tools, sorted by name. Throws std::runtime_error if a tool.toml is invalid.
std::vector<Tool> installed_tools();

}  // namespace kiln::cli
