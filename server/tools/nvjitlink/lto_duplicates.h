// nvJitLink reports nothing when a function is defined both in LTO IR and in other code: the
// optimiser makes its own copy private before the linker sees it, so each side calls its own. These
// functions plan two further links that detect such a duplicate.
#pragma once

#include <optional>

#include "server/tools/nvjitlink/plan.h"

namespace kiln {

// Plans the first link, which turns the plan's LTO IR alone into PTX that still defines each
// function that is used. Returns nothing if the plan does not mix LTO IR with other code.
std::optional<LinkPlan> plan_listing_lto_functions(const LinkPlan& plan);

// Plans the second link, of the plan's other inputs with an empty definition of each function in
// `lto_ptx`, the output of the first link. It fails with DUPLICATE_SYMBOL if those inputs define
// one of the functions too. Returns nothing if `lto_ptx` defines no function.
std::optional<LinkPlan> plan_finding_duplicates(const LinkPlan& plan, std::string_view lto_ptx);

}  // namespace kiln
