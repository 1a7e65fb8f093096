// Traces a failure back to what the caller can change: an option, or a line of their own.
#pragma once

#include "server/tools/nvrtc/plan.h"

namespace kiln {

// Rewrites `error`, which came from explain_failure(), where the plan shows more than the log does.
// `read` is the compile's manifest.
void trace_to_cause(const Plan& plan, const Manifest& read,
                    const std::vector<v1::Diagnostic>& diagnostics, v1::Error& error);

// Replaces `error` with one that says that `macro`, from a -D option, has replaced a name that the
// line of `where` needs.
void blame_macro(const std::string& macro, const v1::Diagnostic& where, v1::Error& error);

// Returns whether the diagnostic rejects a function or a variable that is not marked as device
// code.
bool is_about_host_code(const v1::Diagnostic& diagnostic);

}  // namespace kiln
