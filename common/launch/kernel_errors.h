// The parts of error messages that several checks of a kernel share.
#pragma once

#include <string_view>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// The fix for too much static shared memory. This is a format string that takes the limit.
constexpr std::string_view kLessStaticSharedMemory =
    "change the kernel to need at most {} B of static shared memory, with smaller tiles or fewer "
    "stages";

// The `not_checked` text for a kernel that has `only_calls_unseen_code` set.
constexpr const char* kUnseenCode =
    "whether it is a stub, since all of its work is in a call that Kiln cannot follow";

void add_shared_memory_parts(v1::Error& error, uint64_t static_bytes, uint64_t dynamic_bytes);

// Returns the ARCH_GUARD_STUB error for a kernel that has a `stub_message`, or that is idle and has
// `real_code_in`.
v1::Error stub_error(const v1::Kernel& kernel, const std::string& target);

}  // namespace kiln
