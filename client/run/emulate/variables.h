// The environment that shows a program the named GPU, and that keeps what it compiles out of its
// usual caches.
#pragma once

#include <map>

#include "client/run/emulate/gpus.h"
#include "common/base/files.h"

namespace kiln::emulating {

// Returns the variables to set, and creates the private cache folders in `scratch`. Throws
// std::system_error.
std::map<std::string, std::string> variables_for(const Gpus& gpus, const fs::path& scratch);

}  // namespace kiln::emulating
