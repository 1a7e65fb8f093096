// Reads the log of NVRTC or ptxas, which may hold NULs and invalid UTF-8. Safe on any bytes.
#pragma once

#include <string_view>
#include <vector>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// Files are as NVRTC named them.
std::vector<v1::Diagnostic> parse_log(std::string_view log);

// Whether the compile failed for want of memory, which NVRTC reports like any other error.
bool ran_out_of_memory(std::string_view log);

}  // namespace kiln
