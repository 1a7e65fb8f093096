// Says why a compile missed, by comparing it with the nearest earlier compile of its name.
#pragma once

#include "server/cache/cache.h"
#include "server/support/requester.h"
#include "server/tools/registry.h"

namespace kiln {

// Only a `writer` adds a caller-made entry to the history. For an `entry_id` that is not there, or
// that was not compiled for this caller, the response is empty. Throws a ServiceError for a request
// that is malformed.
v1::ExplainMissResponse explain_miss(const v1::ExplainMissRequest& request, Tools& tools,
                                     Cache& cache, const Requester& requester, bool writer);

}  // namespace kiln
