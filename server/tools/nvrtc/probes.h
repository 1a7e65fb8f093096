// Compiles with known answers. Kiln leans on how NVRTC reaches files and precompiles, which NVIDIA
// does not document, so each build is tried when it is loaded. Both throw std::runtime_error,
// saying what came out wrong.
#pragma once

#include "server/tools/nvrtc/workers.h"

namespace kiln {

// Sibling, shadowed and absent headers, and the cubin that comes of them.
void probe_headers(NvrtcWorkers& workers);
void probe_pch(NvrtcWorkers& workers);

}  // namespace kiln
