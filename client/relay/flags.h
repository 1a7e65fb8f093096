// The flags of `kiln run`, most of which are for its relay.
#pragma once

#include "client/console/command.h"
#include "common/base/files.h"

namespace kiln::cli {

struct RunFlags {
  std::vector<std::string> command;
  std::string record;
  std::string base_dir;
  std::string trace;
  bool summary = false;
  // The tools that must not miss, or "all".
  std::vector<std::string> require_hit;
  bool print_nvrtc = false;
  bool verify = false;
  bool explain = false;
  // The tools to serve. An empty list means all tools.
  std::vector<std::string> tools;
  // The GPU that the program is shown, and the file for the Markdown report of that run.
  std::string as_gpu;
  std::string markdown;

  // Nothing that is compiled or timed as another GPU may be stored, so --as serves no tool.
  bool serves(std::string_view tool) const {
    return as_gpu.empty() && (tools.empty() || has(tools, tool));
  }
  // Returns the prefixes of the Python environments whose wheels the command is likely to use.
  std::vector<fs::path> python_prefixes() const;
};

}  // namespace kiln::cli
