// The closing lines of `kiln run`, for people. None has the "kiln: " that it is printed with.
#pragma once

#include "client/console/reports.pb.h"
#include "client/relay/tool.h"
#include "common/launch/verdicts.h"

namespace kiln::cli {

using Misses = Repeated<reports::Run::Miss>;

// The totals, and a table with a row for each tool that was met.
std::vector<std::string> count_lines(const reports::Run& report, const std::vector<Tool>& tools);

// A line for each cause, the costliest first, as in "attention.cu, 12 s: include/tile.h changed".
std::vector<std::string> cause_lines(const Misses& misses, const std::vector<Tool>& tools);

// What --verify could not compare, by cause.
std::vector<std::string> uncompared_lines(const Misses& uncompared, const std::vector<Tool>& tools);

}  // namespace kiln::cli
