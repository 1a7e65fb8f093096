// Rewrites PTX that was made for one GPU, so that another GPU runs the same code.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kiln::emulating {

// Returns `ptx` with a target that `sm` can run. From compute capability 10.0 on, compilers choose
// some new instructions only because they are shorter. For an older `sm`, those are replaced with
// equivalent sequences. Any other instruction that `sm` lacks stays, and will fail to assemble.
// Unless `driver_version` is 0, the PTX version is set to the newest that this driver supports.
std::string retarget_ptx(std::string_view ptx, uint32_t sm, uint32_t driver_version);

}  // namespace kiln::emulating
