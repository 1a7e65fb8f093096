// `--pch` and its kin only ask for speed, which the daemon's own precompiled headers give. So the
// compile is served without them. The real library then answers the PCH queries, and says what it
// says of a compile that found its PCH already made: that none was attempted.
#pragma once

#include "common/nvrtc/call.h"
#include "common/nvrtc/installation.h"

namespace kiln::cli {

// Leaves them in where `nvrtc` would or might object to them, so that the compile falls back.
void drop_automatic_pch(NvrtcCall& call, const NvrtcInstallation& nvrtc);

}  // namespace kiln::cli
