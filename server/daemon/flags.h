// All of kilnd's flags. Each is also a variable: --max-queue is KILN_MAX_QUEUE.
#pragma once

#include "server/api/settings.h"

namespace kiln {

// Gives each flag's value as it is at the time of the call, without secrets, and where it came
// from.
using DescribeSettings = std::function<std::vector<v1::Stats::Setting>()>;

// Exits with 2 for flags that do not parse, or that would leave the daemon open to the network.
// `settings` must outlive the result.
DescribeSettings parse_settings(int argc, char** argv, Settings& settings);

}  // namespace kiln
