// How many blocks of a kernel an SM holds, by the driver's rules.
#pragma once

#include <cstdint>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

v1::Occupancy occupancy(const v1::Kernel& kernel, const v1::Device& device, uint32_t threads,
                        uint32_t dynamic_shared_bytes);

// Describes what limits the occupancy, as in "registers and shared memory".
std::string occupancy_limits_text(const v1::Occupancy& occupancy);

// Returns the number of registers that the hardware allocates for one block. Rounding can make this
// more than `registers` times `threads`.
uint64_t registers_per_block(uint32_t registers, uint32_t threads);
// largest_block() returns the most threads per block that fit with `registers` per thread.
// register_cap() returns the most registers per thread that fit with `threads` per block.
uint32_t largest_block(uint32_t registers, const v1::DeviceLimits& limits);
uint32_t register_cap(uint32_t threads, const v1::DeviceLimits& limits);

}  // namespace kiln
