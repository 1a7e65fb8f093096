// Rewrites a recorded NVRTC compile for another GPU.
#pragma once

#include "kiln/v1/messages.pb.h"

namespace kiln::cli {

// Returns `request` with its architecture options changed to `gpu`, which is a target, a GPU's name
// or "native". Throws a Refusal if the GPU is unknown.
v1::CompileRequest retarget_compile(v1::CompileRequest request, const std::string& gpu);

}  // namespace kiln::cli
