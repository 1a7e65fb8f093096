// The architecture of an NVIDIA GPU, from its name. A model comes in many forms,
// which differ in their SM counts, so this gives none.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace kiln {

// 86 for "NVIDIA GeForce RTX 3060 Laptop GPU". It knows every part since Turing, and also reads the
// names of MIG slices and of vGPUs.
std::optional<uint32_t> architecture_of_model(std::string_view name);
// The same for the common parts before Turing, on which `kiln check` can judge a binary.
std::optional<uint32_t> architecture_of_old_model(std::string_view name);

}  // namespace kiln
