// `kiln stats`: what a daemon has counted.
#pragma once

#include "client/console/command.h"

namespace kiln::cli {

int stats(const Common& common);

}  // namespace kiln::cli
