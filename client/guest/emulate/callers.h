// Tells the code that sees the named GPU from the code that sees the real GPU. Thread-safe.
#pragma once

#include <string>

namespace kiln::emulating {

// The program or the library that holds the address. Empty for the heap.
std::string file_at(const void* address);

// Whether the address is in a library that must see the real GPU. The relay is told of each such
// library whose kernels then go unjudged.
bool sees_real_gpu(const void* address);

}  // namespace kiln::emulating
