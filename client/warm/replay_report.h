// What `kiln warm` reports of the kernels that it has compiled from a recording's recipes.
#pragma once

#include "client/warm/replay.h"

namespace kiln::cli {

// Prints what has failed, and adds the kernels to `report`. Returns whether the run may pass. A
// kernel that would not fit fails nothing, since the program may never choose it on that GPU.
bool report_replays(const Replays& replays, reports::Warm& report);

// Lists the kernels that would not run or were not carried over, and a line for each GPU.
void print_replays(const Replays& replays, bool full_log);

}  // namespace kiln::cli
