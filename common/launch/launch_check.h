// Checks a kernel's launch against each limit of a device.
#pragma once

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// Throws a Refusal for the first limit that the launch breaks, and otherwise fills in the verdict.
// The verdict must already have its device.
void check_launch(const v1::Artifact& artifact, const v1::Kernel& kernel, const v1::Launch& launch,
                  v1::Verdict& verdict);

}  // namespace kiln
