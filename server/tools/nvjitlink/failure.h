// Reads what nvJitLink reported. Safe on any output.
#pragma once

#include "server/tools/nvjitlink/plan.h"

namespace kiln {

// 0 only if every call succeeded and no error was reported. nvJitLink may print one, such as a
// duplicate symbol, and still return success and a cubin.
int status_of(const LinkOutput& output);

// With symbols demangled, and files as the caller named them.
std::vector<v1::Diagnostic> link_diagnostics(const LinkPlan& plan, const LinkOutput& output);

// `version` is nvJitLink's.
v1::Error explain_link_failure(const LinkPlan& plan, const LinkOutput& output,
                               const std::string& target, const std::string& version);

// Whether it lacks a function of CUDA's device runtime, as a device-side launch does.
bool needs_device_runtime(const v1::Error& error);

}  // namespace kiln
