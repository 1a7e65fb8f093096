// The environment that shows a program the named GPU, and that keeps what it compiles out of its
// usual caches.
#pragma once

#include <map>

#include "client/run/emulate/gpus.h"
#include "common/base/files.h"

namespace kiln::emulating {

// Makes the private caches in `scratch`. Throws std::system_error.
std::map<std::string, std::string> variables_for(const Gpus& gpus, const fs::path& scratch);

}  // namespace kiln::emulating
