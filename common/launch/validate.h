// The parts of launch checking that kiln/launch.h does not publish.
#pragma once

#include "common/launch/dims.h"
#include "common/launch/kernel_errors.h"

namespace kiln {

// Checks only whether the binary loads on the device.
v1::Verdict validate_load(const v1::Artifact& artifact, const v1::Device& device);

// Like validate_launch(), for a kernel that the caller has already found. `artifact` need not list
// the kernel.
v1::Verdict validate_kernel(const v1::Artifact& artifact, const v1::Kernel& kernel,
                            const v1::Launch& launch, const v1::Device& device);

}  // namespace kiln
