// Parses the command lines of GCC and clang.
#pragma once

#include "client/traced/process_tool.h"

namespace kiln::cxx {

traced::CommandLine parse_command(const traced::Words& words);

}  // namespace kiln::cxx
