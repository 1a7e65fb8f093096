// Grid, block and cluster sizes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "kiln/launch.h"

namespace kiln {

using Dims = std::array<uint32_t, 3>;

Dims dims_of(const v1::Dim3& dim3);
// Returns the block size of a launch. If the launch gives none, this is the kernel's required block
// size, or else one thread.
Dims block_of(const v1::Launch& launch, const v1::Kernel& kernel);
// Parses a size such as "128", "0x100", "16x16", "4,4,2" or "(16, 16, 1)", or returns nullopt. No
// part may have a leading zero, since "1,024" is not meant as 1x24.
std::optional<v1::Dim3> parse_dim3(std::string_view text);
// Returns a warning for ambiguous text such as "4,225", which may be meant as one number. Otherwise
// returns "".
std::string doubt_about_dims(std::string_view text);
// Returns the product of the three sizes, or UINT64_MAX if it overflows.
uint64_t volume(const Dims& dims);
std::string dims_text(const Dims& dims);

}  // namespace kiln
