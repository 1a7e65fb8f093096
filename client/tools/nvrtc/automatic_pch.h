// Removes `--pch` and the related options from a call of NVRTC. They only ask for speed, which the
// daemon's own precompiled headers already give, so the compile is served without them. The real
// library then answers the program's PCH queries. It reports that no attempt was made to create a
// PCH, just as it does for a compile that found its PCH already made.
#pragma once

#include "common/nvrtc/call.h"
#include "common/nvrtc/installation.h"

namespace kiln::cli {

// Removes those options from `call`. Leaves them all in if `nvrtc` would or might object to any of
// them, so that the compile falls back.
void drop_automatic_pch(NvrtcCall& call, const NvrtcInstallation& nvrtc);

}  // namespace kiln::cli
