// All of the daemon's tools. To add a tool, make it a member here and list it in own().
#pragma once

#include "server/tools/caller/tool.h"
#include "server/tools/library_tool.h"
#include "server/tools/nvrtc/tool.h"

namespace kiln {

struct Tools {
  Tools(const NvrtcOptions& options, ContentStore& contents, const WorkerContext& context)
      : nvrtc(options, contents, context),
        nvjitlink(kNvJitLink, std::bind_front(&NvrtcTool::libraries, &nvrtc), context),
        nvfatbin(kNvFatbin, std::bind_front(&NvrtcTool::libraries, &nvrtc), context) {}

  // Returns the tools that the daemon runs itself.
  std::vector<Tool*> own() { return {&nvrtc, &nvjitlink, &nvfatbin}; }

  // Returns the tool of a caller-made entry. Throws a ServiceError if `name` is malformed, or is
  // the name of one of the daemon's own tools.
  CallerTool caller_tool(const std::string& name) {
    if (has_own(name)) {
      throw ServiceError(StatusCode::kInvalidArgument,
                         "the daemon runs " + name + " itself, so no caller may make its entries");
    }
    return {callers, name};
  }

  bool has_own(std::string_view name) {
    return std::ranges::any_of(own(), [&](const Tool* tool) { return tool->name() == name; });
  }

  // The counters of the daemon's own tools, and of each caller tool that has been counted.
  std::map<std::string, ToolCounters*> counters() {
    std::map<std::string, ToolCounters*> by_name = callers.counters();
    for (Tool* tool : own()) by_name.emplace(tool->name(), &tool->counters());
    return by_name;
  }

  NvrtcTool nvrtc;
  LibraryTool nvjitlink;
  LibraryTool nvfatbin;
  CallerTools callers;
};

}  // namespace kiln
