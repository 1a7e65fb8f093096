// The daemon's tools. A new one is a member here, and an item of `own`.
#pragma once

#include <deque>

#include "common/config/caller_tools.h"
#include "server/tools/caller/tool.h"
#include "server/tools/library_tool.h"
#include "server/tools/nvrtc/tool.h"

namespace kiln {

struct Tools {
  Tools(const NvrtcOptions& options, ContentStore& contents, const WorkerContext& context)
      : nvrtc(options, contents, context),
        nvjitlink(kNvJitLink, std::bind_front(&NvrtcTool::libraries, &nvrtc), context),
        nvfatbin(kNvFatbin, std::bind_front(&NvrtcTool::libraries, &nvrtc), context) {
    for (const CallerToolName& name : kCallerTools) callers.emplace_back(name.tool);
  }

  // Those that the daemon runs itself.
  std::vector<Tool*> own() { return {&nvrtc, &nvjitlink, &nvfatbin}; }
  std::vector<Tool*> all() {
    std::vector<Tool*> tools = own();
    for (CallerTool& tool : callers) tools.push_back(&tool);
    return tools;
  }

  NvrtcTool nvrtc;
  LibraryTool nvjitlink;
  LibraryTool nvfatbin;
  std::deque<CallerTool> callers;
};

}  // namespace kiln
