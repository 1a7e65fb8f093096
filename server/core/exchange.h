// Serves requests for caller-made entries, which a client compiles and the daemon only stores.
#pragma once

#include "server/core/request_run.h"
#include "server/tools/caller/stream.h"

namespace kiln {

// Looks up, leases or stores one entry, as the request's mode says. Only a `writer` may store an
// entry or hold a lease. Returns where the entry came from, or ORIGIN_UNSPECIFIED for a miss.
// Throws a ServiceError if the request is malformed, not permitted or cancelled.
v1::Origin exchange_entry(CallScope& scope, const v1::EntryRequest& request, bool writer,
                          CallerStream& caller);

}  // namespace kiln
