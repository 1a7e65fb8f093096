// A shell reads its variables in a way that the tracer cannot see, so its text is searched for
// them.
#pragma once

#include "client/traced/trace.h"

namespace kiln::traced {

// Adds what the shells of a compile have read to `found`: in their commands, and in the scripts
// that stand in front of a compiler. What cannot be told from the text is a refusal.
void inspect_shells(const Trace& trace, const Invocation& invocation, Findings& found);

}  // namespace kiln::traced
