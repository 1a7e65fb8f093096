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
// "128", "16x16" or "4,4,2".
std::optional<v1::Dim3> parse_dim3(std::string_view text);
// Saturates rather than wraps.
uint64_t volume(const Dims& dims);
std::string dims_text(const Dims& dims);

}  // namespace kiln
