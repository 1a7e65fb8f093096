// The parts of launch checking that kiln/launch.h does not publish.
#pragma once

#include "common/launch/dims.h"
#include "common/launch/kernel_errors.h"

namespace kiln {

// Only whether the binary loads.
v1::Verdict validate_load(const v1::Artifact& artifact, const v1::Device& device);

// As validate_launch, for a kernel that has been found. `artifact` need not list it.
v1::Verdict validate_kernel(const v1::Artifact& artifact, const v1::Kernel& kernel,
                            const v1::Launch& launch, const v1::Device& device);

}  // namespace kiln
