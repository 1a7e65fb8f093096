// Helpers for `kiln run --verify` of a library such as NVRTC. The real library repeats the work in
// a fresh process, and the results are compared.
#pragma once

#include "client/guest/protocol.h"

namespace kiln::cli {

// Starts that process, sends `job` to the tool's reference.cc in it, and returns the reply. Throws
// std::runtime_error if the process dies.
wire::Reader run_reference(const char* tool, const protocol::Message& job);

// Takes pairs of a part's name and whether the part is equal, and returns the names of the unequal
// parts.
std::vector<std::string> unequal(std::initializer_list<std::pair<const char*, bool>> parts);

// Returns the log without the times that ptxas and nvJitLink report in it.
std::string without_timings(std::string log);

}  // namespace kiln::cli
