#pragma once

#include "server/cache/cache.h"
#include "server/step/step.h"
#include "server/support/requester.h"

namespace kiln {

// The step's key, and whether it would hit. It runs nothing.
void explain_step(Step& step, Cache& cache, const Requester& requester,
                  v1::Explanation& explanation);

}  // namespace kiln
