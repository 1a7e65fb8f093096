// The inputs of a compile by the names that users know, so that a miss can say which has changed.
#pragma once

#include "client/relay/entries.h"
#include "client/traced/dependency.h"

namespace kiln::traced {

// `states` are all the dependencies in the result's key. No trace is needed, so a hit has the same
// fields as the compile that stored it.
std::vector<cli::Key::Field> key_fields(const Invocation& invocation, const States& states);

}  // namespace kiln::traced
