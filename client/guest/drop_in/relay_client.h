#pragma once

#include <functional>
#include <optional>

#include "client/guest/drop_in/binding.h"
#include "common/ipc/wire.h"

namespace kiln::dropin {

// Whether `kiln run` serves this tool, of those that run in the caller.
bool is_hooked(std::string_view tool);

// Calls `talk` with a connection. If the relay has gone, that is said once.
void with_relay(const char* label, const std::function<void(int)>& talk);

// The relay's output. Nothing if the real library must do the work; the relay then tells the user
// why. `reason_not_to` may be empty.
std::optional<wire::Reader> ask_relay(const Binding& real, std::string reason_not_to,
                                      const std::function<void(wire::Writer&)>& write_call);

// Empty if it is gone. As NVRTC does, this prefers $PWD where that names the same folder.
std::string working_directory();

}  // namespace kiln::dropin
