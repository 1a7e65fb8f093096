// NVRTC's part of server/run/worker/protocol.h.
//   greeting: the PTX of a test compile; whether it has --no-cache, a seed and PCHs; its
//             architectures
//   job:      the call, the paths not to ask about, and whether to show another date and time;
//             perhaps with a PCH file attached
//   question: whether it is to open a file, and the path; answered by its type, inode, time and
//   text
#pragma once

#include "server/run/worker/protocol.h"

namespace kiln::worker {

// The name by which options refer to the attached file.
constexpr const char* kPchPath = "/kiln/pch";

}  // namespace kiln::worker
