// Work for several replicas at once.
#pragma once

#include "kiln/client.h"

namespace kiln {

// How many compiles to have under way, so that no worker idles and no queue overflows.
size_t calls_to_keep_busy(const std::vector<v1::Stats>& replicas);

// A call goes to one replica, so this makes one for each item.
void spread_batch(Client& client, const v1::BatchRequest& request,
                  const std::function<void(v1::BatchResult)>& on_result,
                  const CallOptions& options);

}  // namespace kiln
