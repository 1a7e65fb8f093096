// Describes a link's name and inputs, for the history that explains misses.
#pragma once

#include "server/step/description.h"
#include "server/step/outcome.h"
#include "server/tools/nvjitlink/plan.h"

namespace kiln {

// `build` is the id of the nvJitLink that gave the outcome.
Description describe_link(const LinkPlan& plan, std::string_view build, const Outcome& outcome);

}  // namespace kiln
