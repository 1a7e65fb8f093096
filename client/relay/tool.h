// A tool, as the tool.toml in its folder declares it.
#pragma once

#include <vector>

#include "common/base/files.h"

namespace kiln::cli {

struct Tool {
  // The folder's name, as flags, JSON and the daemon spell it.
  std::string name;
  // For people, as in "41 Triton kernels". The unit is in the singular.
  std::string label;
  std::string unit;
  // Importing any of these Python packages loads the tool's hook.
  std::vector<std::string> python_packages;
  // Whether the tool has code in the preloaded drop-in library.
  bool drop_in = false;
};

// The tools that are installed, by name. Throws std::runtime_error for a faulty declaration.
std::vector<Tool> installed_tools();

}  // namespace kiln::cli
