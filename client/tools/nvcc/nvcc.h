// The functions of nvcc's ProcessTool. client/traced/process_tool.h says what each must do.
#pragma once

#include "client/traced/dependency.h"
#include "client/traced/trace.h"

namespace kiln::nvcc {

using namespace traced;

CommandLine parse_command(const Words& words);
Findings inspect(const Trace& trace, const Invocation& invocation);
void normalise(Parts& parts, const Invocation& invocation);
// nvcc puts a hash of the source's path into internal names. Returns the path dependencies that the
// compile has if those names matter, and an empty set if they do not.
Dependencies paths_in_names(const Trace& trace, const Invocation& invocation);

}  // namespace kiln::nvcc
