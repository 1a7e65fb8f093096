// Spreads work over the replicas of a fleet.
#pragma once

#include "kiln/client.h"

namespace kiln {

// Returns how many compiles to keep in flight, so that no worker idles and no queue overflows.
size_t calls_to_keep_busy(const std::vector<v1::Stats>& replicas);

// Implements Client::compile_batch for a fleet. It makes a separate call for each item, since one
// call reaches only one replica. `on_result` runs on the caller's thread. Throws a ServiceError if
// a call fails, or if two items have the same id.
void spread_batch(Client& client, const v1::BatchRequest& request,
                  const std::function<void(v1::BatchResult)>& on_result,
                  const CallOptions& options);

}  // namespace kiln
