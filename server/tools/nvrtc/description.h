// Describes an NVRTC compile's name and inputs, for the history that explains misses.
#pragma once

#include "server/step/description.h"
#include "server/tools/nvrtc/plan.h"

namespace kiln {

// `read` is the manifest of the plan's compile.
Description describe_compile(const Plan& plan, const Manifest& read);

}  // namespace kiln
