// The parts of launch checking that kiln/launch.h does not publish.
#pragma once

#include "common/launch/dims.h"

namespace kiln {

// The fix for too much static shared memory, with a place for the limit.
constexpr std::string_view kLessStaticSharedMemory =
    "change the kernel to need at most {} B of static shared memory, with smaller tiles or fewer "
    "stages";

// Only whether the binary loads.
v1::Verdict validate_load(const v1::Artifact& artifact, const v1::Device& device);

// The block that a launch runs with.
Dims block_of(const v1::Launch& launch, const v1::Kernel& kernel);

// As validate_launch, for a kernel that has been found. `artifact` need not list it.
v1::Verdict validate_kernel(const v1::Artifact& artifact, const v1::Kernel& kernel,
                            const v1::Launch& launch, const v1::Device& device);

void add_shared_memory_parts(v1::Error& error, uint64_t static_bytes, uint64_t dynamic_bytes);

// For a kernel that has a `stub_message`, or is idle and has `real_code_in`.
v1::Error stub_error(const v1::Kernel& kernel, const std::string& target);

}  // namespace kiln
