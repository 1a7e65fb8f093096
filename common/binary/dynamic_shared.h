// Finds the kernels that may use dynamic shared memory, whose size only their launch knows.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

namespace kiln {

// Returns the symbols of such kernels in a cubin or in PTX. A cubin does not say which kernel uses
// its `extern __shared__` array, so a kernel that is in doubt is among them. Throws MalformedElf.
std::set<std::string> kernels_with_dynamic_shared(std::string_view image, uint32_t sm);

}  // namespace kiln
