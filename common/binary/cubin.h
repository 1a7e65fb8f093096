#pragma once

#include "common/binary/elf.h"
#include "kiln/launch.h"

namespace kiln {

// Whether a symbol of a cubin is a kernel that the cubin defines.
bool is_kernel(const Elf::Symbol& symbol);

// As read_cubin, but with no display names, which take most of its time.
v1::Artifact read_cubin_without_demangling(std::string_view cubin);

}  // namespace kiln
