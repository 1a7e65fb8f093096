// Finds the paths that a compile's result holds, or was computed from.
#pragma once

#include "client/traced/dependency.h"
#include "client/traced/trace.h"

namespace kiln::nvcc {

// The text of each file that the preprocessor read, by path.
using Headers = std::map<std::string, std::string>;

Dependencies held_paths(const Trace& trace, const Headers& headers, const Invocation& invocation);

}  // namespace kiln::nvcc
