#include "client/tools/nvcc/nvcc.h"
#include "common/base/text.h"

namespace kiln::nvcc {

Findings inspect(const Trace& trace, const Invocation& invocation) {
  Findings found{.held_paths = paths_in_names(trace, invocation)};
  for (const auto& [process, program] : trace.programs) {
    if (program == "__nvcc_device_query") found.refusal = "-arch=native depends on this machine";
  }
  // With -v, nvcc prints its steps and the values of variables, which must not be stored.
  if (contains(trace.printed.errors, "#$ _HERE_=")) found.refusal = "-v asks to see its steps";
  return found;
}

}  // namespace kiln::nvcc
