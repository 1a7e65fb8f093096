// Checks kernel launches as the CUDA driver would, without a GPU or a daemon. All of these
// functions are thread-safe.
#pragma once

#include <cstdint>
#include <string_view>

#include "kiln/errors.h"

namespace kiln {

v1::Dim3 make_dim3(uint32_t x, uint32_t y = 1, uint32_t z = 1);

// Returns the device for a product name ("h100", "NVIDIA H100 PCIe") or a target ("sm_86"). The
// device for a target has no SM count. Throws a Refusal with UNKNOWN_TARGET for an unknown name.
v1::Device device_named(std::string_view name);

// Parses a cubin. The result has `target`, `loadable`, `kernels`, `constants` and, if the cubin
// records it, `cuda_version`, but not `binary`. Any input is safe: a malformed cubin throws a
// Refusal with INVALID_CUBIN.
v1::Artifact read_cubin(std::string_view cubin);

// Checks a launch of one of the artifact's kernels against the limits of `device`. A refused launch
// is reported in the verdict, and not thrown. Take `device` from device_named(), from the driver or
// from a response.
v1::Verdict validate_launch(const v1::Artifact& artifact, const v1::Launch& launch,
                            const v1::Device& device);

}  // namespace kiln
