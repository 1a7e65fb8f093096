// From a trace to all that the compile depended on.
#pragma once

#include "client/traced/dependency.h"
#include "client/traced/trace.h"

namespace kiln::nvcc {

// Also adds the toolchain's folders to the invocation's fixed ones.
Dependencies dependencies_of(const Trace& trace, const std::set<std::string>& shell_variables,
                             Invocation& invocation);

// Throws std::runtime_error if a file is no longer as the compile found it.
void check_unchanged(const Trace& trace, const Invocation& invocation);

}  // namespace kiln::nvcc
