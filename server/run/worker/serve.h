// The part of a worker program that is the same for every tool. See protocol.h.
#pragma once

#include <functional>

#include "common/ipc/wire.h"

namespace kiln::worker {

// Runs in each worker, confined, with its socket to the daemon.
using RunJobs = std::function<void(int socket)>;

// `load` runs once, while files can still be opened, and writes the tool's greeting. What it throws
// tells the daemon why the library does not work.
[[noreturn]] void serve(const std::function<RunJobs(wire::Writer& greeting)>& load);

}  // namespace kiln::worker
