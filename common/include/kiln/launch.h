// Judges launches as the driver would, with no GPU and no daemon. Safe on any thread.
#pragma once

#include <cstdint>
#include <string_view>

#include "kiln/errors.h"

namespace kiln {

v1::Dim3 make_dim3(uint32_t x, uint32_t y = 1, uint32_t z = 1);

// From a product ("h100", "NVIDIA H100 PCIe") or a target ("sm_86", which has no SM count).
// Throws a Refusal.
v1::Device device_named(std::string_view name);

// Fills in target, loadable, kernels, constants and, where the file says, cuda_version, but not
// the binary. Safe on any bytes: throws a Refusal with INVALID_CUBIN.
v1::Artifact read_cubin(std::string_view cubin);

// `device` comes from device_named, from the driver or from a response.
v1::Verdict validate_launch(const v1::Artifact& artifact, const v1::Launch& launch,
                            const v1::Device& device);

}  // namespace kiln
