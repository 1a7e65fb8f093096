// `kiln run --verify` for a library: the real library does the work again, in a fresh process.
#pragma once

#include "client/guest/protocol.h"

namespace kiln::cli {

// Sends one message to the tool's reference.cc, and returns its reply. Throws std::runtime_error if
// that process dies.
wire::Reader run_reference(const char* tool, const protocol::Message& job);

// The names of the parts that are not equal.
std::vector<std::string> unequal(std::initializer_list<std::pair<const char*, bool>> parts);

// A log, less the times that ptxas and nvJitLink report in it.
std::string without_timings(std::string log);

}  // namespace kiln::cli
