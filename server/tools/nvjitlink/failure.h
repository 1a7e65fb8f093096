// Turns nvJitLink's results and logs into diagnostics and errors. Any output is safe input.
#pragma once

#include "server/tools/nvjitlink/plan.h"

namespace kiln {

// Returns 0 only if every call succeeded and no error was reported. nvJitLink may print an error,
// such as a duplicate symbol, and still return success and a cubin.
int status_of(const LinkOutput& output);

// Returns the link's diagnostics, with symbols demangled and files named as the caller named them.
std::vector<v1::Diagnostic> link_diagnostics(const LinkPlan& plan, const LinkOutput& output);

// Returns the structured error for a failed link. `version` is the version of nvJitLink.
v1::Error explain_link_failure(const LinkPlan& plan, const LinkOutput& output,
                               const std::string& target, const std::string& version);

// Returns whether `error` is about an unresolved function of CUDA's device runtime, such as a
// device-side launch needs.
bool needs_device_runtime(const v1::Error& error);

}  // namespace kiln
