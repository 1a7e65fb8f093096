// Applies a caller's own limits (a v1::Budget) to a result that has been checked against the GPU's
// limits.
#pragma once

#include "common/launch/verdicts.h"

namespace kiln {

// Refuses each of the result's launches that exceeds the budget. If the result has no launches,
// adds a verdict for each kernel that exceeds the budget or cannot be checked against it.
void apply_budget(const v1::Budget& budget, v1::TargetResult& result);

}  // namespace kiln
