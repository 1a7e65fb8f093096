// Formats the summary that `kiln run` prints at its end. The caller adds the "kiln: " to each line.
#pragma once

#include "client/console/reports.pb.h"
#include "client/relay/tool.h"
#include "common/launch/verdicts.h"

namespace kiln::cli {

using Misses = Repeated<reports::Run::Miss>;

// Returns the totals, and a table with a row for each tool that the program used.
std::vector<std::string> count_lines(const reports::Run& report, const std::vector<Tool>& tools);

// Returns a line for each cause of misses, the costliest first, as in "attention.cu, 12 s:
// include/tile.h changed".
std::vector<std::string> cause_lines(const Misses& misses, const std::vector<Tool>& tools);

// Returns a line for each reason why --verify could not compare results.
std::vector<std::string> uncompared_lines(const Misses& uncompared, const std::vector<Tool>& tools);

}  // namespace kiln::cli
