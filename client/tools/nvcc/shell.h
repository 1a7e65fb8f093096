// nvcc starts each step with `sh -c`, and quotes its options too weakly to keep the shell from
// expanding them. The shell reads its variables in a way that the tracer cannot see.
#pragma once

#include <set>

#include "client/traced/trace.h"

namespace kiln::nvcc {

struct ShellExpansions {
  std::set<std::string> variables;
  // Why the variables do not determine what the tools were given. Empty if they do.
  std::string refusal;
  // Whether a variable was expanded that has another value under the tracer.
  bool used_tracer_variable = false;
};

ShellExpansions shell_expansions(const Trace& trace, const Invocation& invocation);

}  // namespace kiln::nvcc
