// Turns a refusal by the driver or by Triton into Kiln's own error, which names the cause.
#pragma once

#include "client/run/explain/event.pb.h"
#include "common/base/files.h"

namespace kiln::explaining {

// Returns the error for `event`. If no rule that Kiln knows is broken, the error repeats the
// driver's result, with the code DRIVER_REFUSED or NO_KERNEL_IMAGE. `folder` is for a temporary
// copy of the event's image.
v1::Error diagnose(Event event, const fs::path& folder);

// These return the error with which the event's device refuses the launch or the opt-in, or nullopt
// if the device accepts it. The device's limits and the kernel's display name must be set.
std::optional<v1::Error> diagnose_launch(const Event& event);
std::optional<v1::Error> diagnose_opt_in(const Event& event);

}  // namespace kiln::explaining
