// Lists the inputs of a compile under names that users know, so that the reason for a miss can say
// which input has changed.
#pragma once

#include "client/relay/entries.h"
#include "client/traced/dependency.h"

namespace kiln::traced {

// Returns the fields of a result's key. `states` are all the dependencies in that key. No trace is
// needed, so a hit has the same fields as the compile that stored the entry.
std::vector<cli::Key::Field> key_fields(const Invocation& invocation, const States& states);

}  // namespace kiln::traced
