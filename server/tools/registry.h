// The daemon's tools. A new one is a member here, and an item of `all`.
#pragma once

#include "server/tools/library_tool.h"
#include "server/tools/nvrtc/tool.h"

namespace kiln {

struct Tools {
  Tools(const NvrtcOptions& options, ContentStore& contents, const WorkerContext& context)
      : nvrtc(options, contents, context),
        nvjitlink(kNvJitLink, std::bind_front(&NvrtcTool::libraries, &nvrtc), context),
        nvfatbin(kNvFatbin, std::bind_front(&NvrtcTool::libraries, &nvrtc), context) {}

  std::vector<Tool*> all() { return {&nvrtc, &nvjitlink, &nvfatbin}; }

  NvrtcTool nvrtc;
  LibraryTool nvjitlink;
  LibraryTool nvfatbin;
};

}  // namespace kiln
