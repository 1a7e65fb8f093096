// Says in one structured error why a compile failed.
#pragma once

#include <string>
#include <vector>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// `result` is NVRTC's. Safe on any diagnostics.
v1::Error explain_failure(int result, const std::vector<v1::Diagnostic>& diagnostics,
                          const std::string& target);

}  // namespace kiln
