// Reports the kernels that `kiln warm` has compiled from a recording's recipes.
#pragma once

#include "client/warm/replay.h"

namespace kiln::cli {

// Prints the failures, and adds the kernels to `report`. Returns false if the run must fail. A
// kernel that would not fit does not fail the run, since the program may never choose that kernel
// on that GPU.
bool report_replays(const Replays& replays, reports::Warm& report);

// Lists the kernels that would not fit, do not compile or have an incomplete recipe, and then
// prints a line of totals for each GPU.
void print_replays(const Replays& replays, bool full_log);

}  // namespace kiln::cli
