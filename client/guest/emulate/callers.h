// Decides which code in a program sees the named GPU, and which sees the real GPU. Thread-safe.
#pragma once

#include <string>

namespace kiln::emulating {

// Returns the path of the program or library that contains the address, or "" if none does, as for
// the heap.
std::string file_at(const void* address);

// Whether the address is in a library that must see the real GPU. If that library launches kernels,
// the relay is told that they are not judged against the named GPU's limits.
bool sees_real_gpu(const void* address);

}  // namespace kiln::emulating
