// `kiln run --base-dir`: nvcc runs with relative paths, so that another checkout gets the same
// result.
#pragma once

#include "client/relay/program_paths.h"
#include "client/tools/nvcc/command.h"

namespace kiln::nvcc {

// Makes the input paths under --base-dir relative in the invocation's arguments. Call it before
// parse_command.
void apply_base_dir(const cli::ProgramPaths& paths, Invocation& invocation);

// A depfile with its prerequisites spelt as the caller's own command would have given them. make
// and ninja compare paths as text, and may run in another folder than nvcc.
std::string with_given_paths(std::string_view depfile, const Invocation& invocation);

}  // namespace kiln::nvcc
