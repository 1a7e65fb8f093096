// `kiln run --verify`: holds what the daemon served against the real library, in a fresh process.
#pragma once

#include <functional>

#include "common/ipc/wire.h"

namespace kiln::cli {

struct Comparison {
  // The parts that are wrong, such as "cubin".
  std::vector<std::string> differing;
  // Why some part could be neither passed nor failed, if one could not.
  std::string why_not_compared;
  // The cache's entry, if the answer has one.
  std::string artifact_id;
};

// Sends one message to a helper program on its standard input, and returns its reply. Throws
// std::runtime_error if it dies.
wire::Reader run_reference(const char* program,
                           const std::function<void(wire::Writer&)>& write_job);

// A log, less the times that ptxas and nvJitLink report in it.
std::string without_timings(std::string log);

}  // namespace kiln::cli
