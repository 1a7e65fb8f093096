// Applies the rules of ProgramPaths, for --base-dir and generated source, to a call of NVRTC.
#pragma once

#include <functional>

#include "client/relay/program_paths.h"
#include "common/nvrtc/call.h"

namespace kiln::cli {

// Replaces the source's name, and then each -I folder and pre-include, by what `rewrite` returns.
void rewrite_paths(NvrtcCall& call,
                   const std::function<std::string(const std::string&, bool is_folder)>& rewrite);

// Makes the call's paths under --base-dir relative. Returns whether any path was changed, or the
// working directory is under --base-dir.
bool make_paths_relative(NvrtcCall& call, const ProgramPaths& paths);

// Returns the absolute paths of the call's folders that hold generated source.
std::vector<std::string> generated_folders_of(const NvrtcCall& call, const ProgramPaths& paths);

}  // namespace kiln::cli
