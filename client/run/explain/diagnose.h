// From what the driver or Triton refused to Kiln's own error for it.
#pragma once

#include "client/run/explain/event.pb.h"
#include "common/base/files.h"

namespace kiln::explaining {

// `folder` has the event's image. Where no rule of Kiln's is broken, it is DRIVER_REFUSED.
v1::Error diagnose(Event event, const fs::path& folder);

// These give the error with which the event's device refuses its launch or its opt-in, if it does.
// The device must have its limits, and the kernel its display name.
std::optional<v1::Error> diagnose_launch(const Event& event);
std::optional<v1::Error> diagnose_opt_in(const Event& event);

}  // namespace kiln::explaining
