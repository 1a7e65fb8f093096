// The drop-in's end of the relay. It keeps no thread and no socket, so fork is safe.
#pragma once

#include <optional>

#include "client/drop_in/binding.h"
#include "common/nvrtc/call.h"

namespace kiln::dropin {

// Nothing if the real library must do the work. With a `reason_not_to`, that is only reported.
std::optional<NvrtcOutput> compile_through_relay(const Binding& real, NvrtcCall call,
                                                 std::string reason_not_to);

}  // namespace kiln::dropin
