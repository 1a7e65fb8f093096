// What the drop-in needs of the world: the real library and the relay. Nothing here runs until the
// program first calls NVRTC, and nothing keeps a thread or a socket, so fork is safe.
#pragma once

#include <optional>

#include "common/nvrtc/library.h"

namespace kiln::dropin {

// Null, after one line on stderr, if it cannot be found.
const NvrtcLibrary* real_library();
// Before the real library compiles: it asks for its builtins by name alone.
void load_builtins();

// Nothing if the real library must do the work. With a `reason_not_to`, that is only reported.
std::optional<NvrtcOutput> compile_through_relay(NvrtcCall call, const std::string& reason_not_to);

}  // namespace kiln::dropin
