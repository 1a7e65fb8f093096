// From what the driver or Triton refused to Kiln's own error for it.
#pragma once

#include "client/run/explain/event.pb.h"
#include "common/base/files.h"

namespace kiln::explaining {

// `folder` has the event's image. Where no rule of Kiln's is broken, it is DRIVER_REFUSED.
v1::Error diagnose(Event event, const fs::path& folder);

}  // namespace kiln::explaining
