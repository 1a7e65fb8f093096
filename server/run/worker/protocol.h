// What the daemon and a worker program say to each other, in wire messages.
//
// The program starts as a zygote on descriptor 3: it loads its library, and forks workers.
//   zygote: an error's text; or "" and what confines the workers, and then the tool's own greeting
//   daemon: kFork with a socket attached, answered by the pid; or kReap and a pid, answered by
//           the wait status
// On its own socket, a worker takes one job after another.
//   daemon: the job, perhaps with a file attached
//   worker: kQuestion and the tool's own fields, which the daemon answers, any number of times.
//           At last, kDone and the output
#pragma once

#include <cstdint>

namespace kiln::worker {

constexpr int kZygoteSocket = 3;

enum Message : uint64_t { kFork, kReap, kQuestion, kDone };

}  // namespace kiln::worker
