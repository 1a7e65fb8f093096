// All of kilnd's flags. Each is also a variable: --max-queue is KILN_MAX_QUEUE.
#pragma once

#include "server/api/settings.h"

namespace kiln {

// Exits with 2 for flags that do not parse, or that would leave the daemon open to the network.
Settings parse_settings(int argc, char** argv);

}  // namespace kiln
