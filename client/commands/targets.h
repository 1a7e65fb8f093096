// `kiln targets`: the daemon's toolchains, and the GPUs that it knows.
#pragma once

#include "client/console/command.h"

namespace kiln::cli {

int targets(const Common& common);

}  // namespace kiln::cli
