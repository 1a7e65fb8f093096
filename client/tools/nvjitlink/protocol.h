// nvJitLink's part of client/guest/drop_in/relay_protocol.h.
//   call:   a Purpose, whether an earlier request for this link ran nvJitLink, the working
//           directory, and the LinkCall
//   output: whether this request ran it, whether this release judges an input by those before it,
//           and the LinkOutput
#pragma once

#include <cstdint>

namespace kiln::dropin {

// A link takes several requests, of which one is counted and verified.
enum Purpose : uint64_t { kPartialLink, kEndsLink };

}  // namespace kiln::dropin
