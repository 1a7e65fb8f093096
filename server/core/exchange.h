// Takes a caller-made entry through the pipeline.
#pragma once

#include "server/core/request_run.h"
#include "server/tools/caller/stream.h"

namespace kiln {

// Only a `writer` stores or holds a lease. Returns where the entry came from, which is
// ORIGIN_UNSPECIFIED for a miss. Throws a ServiceError.
v1::Origin exchange_entry(CallScope& scope, const v1::EntryRequest& request, bool writer,
                          CallerStream& caller);

}  // namespace kiln
