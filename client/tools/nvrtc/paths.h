// The paths in a call of NVRTC, under the rules of ProgramPaths.
#pragma once

#include <functional>

#include "client/relay/program_paths.h"
#include "common/nvrtc/call.h"

namespace kiln::cli {

// Replaces the source's name, and then each -I folder and pre-include, by what `rewrite` returns.
void rewrite_paths(NvrtcCall& call,
                   const std::function<std::string(const std::string&, bool is_folder)>& rewrite);

// Applies --base-dir. Returns whether the call has any part under that folder.
bool make_paths_relative(NvrtcCall& call, const ProgramPaths& paths);

// Those of the call's folders that hold generated source, as absolute paths.
std::vector<std::string> generated_folders_of(const NvrtcCall& call, const ProgramPaths& paths);

}  // namespace kiln::cli
