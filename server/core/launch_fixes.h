// Suggests fixes for a failed launch check that need the program's source, and not only its binary.
#pragma once

#include "server/core/trials.h"

namespace kiln {

// Adds such fixes to the result's verdicts. If `trials` is null, nothing is compiled to find them.
void add_launch_fixes(const v1::CompileRequest& request, v1::TargetResult& result, Trials* trials);

}  // namespace kiln
