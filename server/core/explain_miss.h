// Explains why a compile missed, by comparing it with the most similar earlier compile that has the
// same name.
#pragma once

#include "server/cache/cache.h"
#include "server/support/requester.h"
#include "server/tools/registry.h"

namespace kiln {

// Returns the reason for the miss. A caller-made entry is also added to the history, but only if
// the caller is a `writer`. The response is empty if `entry_id` is not in the cache, or was not
// compiled for this caller. Throws a ServiceError if the request is malformed.
v1::ExplainMissResponse explain_miss(const v1::ExplainMissRequest& request, Tools& tools,
                                     Cache& cache, const Requester& requester, bool writer);

}  // namespace kiln
