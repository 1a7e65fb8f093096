// The command `kiln run`, which runs a program with its compiles served by Kiln.
#pragma once

#include "client/relay/flags.h"

namespace kiln::cli {

// Returns the exit status. If a signal killed the program, this process dies by the same signal.
int run(const Common& common, const RunFlags& flags);

}  // namespace kiln::cli
