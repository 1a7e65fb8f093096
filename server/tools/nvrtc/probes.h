// Probes are test compiles with known answers. Kiln relies on how NVRTC opens files and precompiles
// headers, which NVIDIA does not document, so each build is tested when it is loaded. Both
// functions throw a std::runtime_error that says what went wrong.
#pragma once

#include "server/tools/nvrtc/workers.h"

namespace kiln {

// Checks how NVRTC looks for headers that are beside the source, shadowed or absent, and checks the
// resulting cubin.
void probe_headers(NvrtcWorkers& workers);
// Checks that a precompiled header can be built and used without changing the result, and that a
// header's use of a moved macro is detected.
void probe_pch(NvrtcWorkers& workers);

}  // namespace kiln
