// nvcc's part of a ProcessTool, which says what each function must do.
#pragma once

#include "client/traced/dependency.h"
#include "client/traced/trace.h"

namespace kiln::nvcc {

using namespace traced;

CommandLine parse_command(const Words& words);
Findings inspect(const Trace& trace, const Invocation& invocation);
void normalise(Parts& parts, const Invocation& invocation);
// nvcc puts a hash of the source's path into internal names. This finds whether the names matter.
Dependencies paths_in_names(const Trace& trace, const Invocation& invocation);

}  // namespace kiln::nvcc
