// Finds the kernels that may use dynamic shared memory, whose size only their launch knows.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

namespace kiln {

// Returns the symbols of the kernels in `image`, a cubin or PTX, that may use dynamic shared
// memory. A cubin does not say which kernel uses its `extern __shared__` array, so uncertain
// kernels are included. Throws MalformedElf.
std::set<std::string> kernels_with_dynamic_shared(std::string_view image, uint32_t sm);

}  // namespace kiln
