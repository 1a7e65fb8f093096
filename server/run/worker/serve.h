// The part of a worker program that is the same for every tool. See protocol.h.
#pragma once

#include <functional>

#include "common/ipc/wire.h"

namespace kiln::worker {

// The function that each sandboxed worker runs. `socket` is the worker's connection to the daemon.
using RunJobs = std::function<void(int socket)>;

// Runs this process as a zygote, which forks workers at the daemon's request. `load` runs once,
// while files can still be opened. It loads the library, writes the tool's greeting, and returns
// the function for workers to run. If it throws, the daemon is sent the exception's text as the
// reason why the library does not work.
[[noreturn]] void serve(const std::function<RunJobs(wire::Writer& greeting)>& load);

}  // namespace kiln::worker
