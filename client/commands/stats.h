// `kiln stats`: what a daemon has counted, and the settings that it runs with.
#pragma once

#include "client/console/command.h"

namespace kiln::cli {

int stats(const Common& common);
int zero_stats(const Common& common);

}  // namespace kiln::cli
