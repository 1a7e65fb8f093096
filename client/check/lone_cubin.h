// Handles a check whose only input is one cubin. The response then also has an artifact and
// verdicts, like the response of the daemon's Validate call.
#pragma once

#include "client/check/library.h"

namespace kiln::checking {

// Sets the response's artifact and verdicts. A launch must name exactly one kernel, unless the name
// has a wildcard. Throws a Refusal if the cubin or its metadata is damaged.
void validate_lone_cubin(const Binary& cubin, const CheckOptions& options,
                         v1::CheckResponse& response);

}  // namespace kiln::checking
