// The NVRTC-specific fields of the messages in server/run/worker/protocol.h.
//   greeting: the PTX of a test compile; whether this NVRTC has --no-cache, --frandom-seed and
//             precompiled headers; the architectures that it supports
//   job:      the call, the paths not to ask about, and whether to show a false date and time;
//             perhaps with a precompiled header's file attached
//   question: whether NVRTC opens the file or only calls stat, and the path; the daemon answers
//             with the file's type, inode, modification time and text
#pragma once

#include "server/run/worker/protocol.h"

namespace kiln::worker {

// The name by which options refer to the attached file.
constexpr const char* kPchPath = "/kiln/pch";

}  // namespace kiln::worker
