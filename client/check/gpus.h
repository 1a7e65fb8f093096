// Resolves the names of the GPUs that binaries are checked on. These include GPUs that are too old
// for Kiln to compile for.
#pragma once

#include <string_view>

#include "kiln/v1/kernel.pb.h"

namespace kiln::checking {

// Returns a made-up architecture that stands for future GPUs, on which only PTX can run.
uint32_t future_architecture();

// Returns the GPU with its limits filled in, like complete_device. It also accepts "native", the
// future architecture, and the GPUs before Turing, most of which have no limits in Kiln's table.
// Throws a Refusal for an unknown name.
v1::Device resolve_gpu(const v1::Device& given);
v1::Device resolve_gpu(std::string_view name);

// Returns the GPU's architecture, such as "sm_90".
std::string architecture_of(const v1::Device& device);

}  // namespace kiln::checking
