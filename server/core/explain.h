#pragma once

#include "server/cache/cache.h"
#include "server/step/step.h"
#include "server/support/requester.h"

namespace kiln {

// Fills `explanation` with the step's key and whether the step would hit. Does not run the step.
void explain_step(Step& step, Cache& cache, const Requester& requester,
                  v1::Explanation& explanation);

}  // namespace kiln
