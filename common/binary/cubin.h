// The parts of the cubin reader that kiln/launch.h does not publish.
#pragma once

#include "common/binary/elf.h"
#include "kiln/launch.h"

namespace kiln {

// Whether a symbol of a cubin is a kernel that the cubin defines.
bool is_kernel(const Elf::Symbol& symbol);

// Like read_cubin(), but faster because it does not demangle. The kernels get no display names and
// no parameter kinds.
v1::Artifact read_cubin_without_demangling(std::string_view cubin);

}  // namespace kiln
