// Rewrites PTX that was made for one GPU, so that another GPU runs the same code.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kiln::emulating {

// Changes the target, and spells out the instructions that compilers choose from compute capability
// 10.0 on only since they are shorter. Any other instruction that `sm` lacks stays, and will fail
// to assemble. Unless `driver_version` is 0, the PTX version is made that driver's newest.
std::string retarget_ptx(std::string_view ptx, uint32_t sm, uint32_t driver_version);

}  // namespace kiln::emulating
