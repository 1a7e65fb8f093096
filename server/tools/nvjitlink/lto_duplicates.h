// nvJitLink reports nothing when a function is defined both in LTO IR and in other code: the
// optimiser makes its own copy private before the linker sees it, so each side calls its own. Two
// further links bring such a duplicate to light.
#pragma once

#include <optional>

#include "server/tools/nvjitlink/plan.h"

namespace kiln {

// A link of the plan's LTO IR alone, to PTX that still has each function that is used. Nothing if
// the plan does not mix LTO IR with other code.
std::optional<LinkPlan> plan_listing_lto_functions(const LinkPlan& plan);

// A link of the plan's other inputs with an empty definition of each function in `lto_ptx`, which
// the first link gave. It fails with DUPLICATE_SYMBOL if they define one too. Nothing if the PTX
// defines no function.
std::optional<LinkPlan> plan_finding_duplicates(const LinkPlan& plan, std::string_view lto_ptx);

}  // namespace kiln
