// Finds the variables that a compile's shells read. The tracer cannot see a shell read a variable,
// so the shell's commands and scripts are searched for variables instead.
#pragma once

#include "client/traced/trace.h"

namespace kiln::traced {

// Adds to `found` the variables that the compile's shells read, in their commands and in wrapper
// scripts around a compiler. Sets `found.refusal` if a shell has an input that cannot be determined
// from the text.
void inspect_shells(const Trace& trace, const Invocation& invocation, Findings& found);

}  // namespace kiln::traced
