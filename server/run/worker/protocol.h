// What the daemon and kiln-worker say to each other, in wire messages.
//
// kiln-worker starts as a zygote on descriptor 3: it loads NVRTC, warms it, and forks workers.
//   zygote: an error's text, or "" and the greeting's fields
//   daemon: kFork with a socket attached, answered by the pid; or kReap and a pid, answered by
//           the wait status
// On its own socket, a worker takes one job after another.
//   daemon: the call, the paths not to ask about, and whether to show another date and time;
//           perhaps with a PCH file attached
//   worker: kLookUp, whether it is to open the file, and a path; answered by its type, inode,
//           time and text. At last, kDone and the output
#pragma once

#include <cstdint>

namespace kiln::worker {

constexpr int kZygoteSocket = 3;
// The name by which options refer to the attached file.
constexpr const char* kPchPath = "/kiln/pch";

// Stands for the working directory of a compile whose output must not depend on one.
constexpr const char* kNowhere = "/kiln/nowhere";

enum Message : uint64_t { kFork, kReap, kLookUp, kDone };

}  // namespace kiln::worker
