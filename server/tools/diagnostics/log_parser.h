// Parses the log of NVRTC or ptxas, which may hold NULs and invalid UTF-8. Any bytes are safe
// input.
#pragma once

#include <string_view>
#include <vector>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// Returns the log's diagnostics. Their file names are as NVRTC printed them.
std::vector<v1::Diagnostic> parse_log(std::string_view log);

// Whether the compile failed for want of memory, which NVRTC reports like any other error.
bool ran_out_of_memory(std::string_view log);

}  // namespace kiln
