#pragma once

#include <cstddef>
#include <functional>

namespace kiln {

// Calls `work` for each index below `count`, on at most `width` threads, the caller's included.
// After an exception no further index is begun, and the first one is thrown when all have ended.
void parallel_for(size_t count, size_t width, const std::function<void(size_t)>& work);

}  // namespace kiln
