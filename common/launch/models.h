// Finds the architecture of an NVIDIA GPU from its model name. It gives no SM count, because the
// variants of one model differ in their SM counts.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace kiln {

// Returns 86 for "NVIDIA GeForce RTX 3060 Laptop GPU", and nullopt for an unknown name. It knows
// every model since Turing, and also accepts the names of MIG slices and of vGPUs.
std::optional<uint32_t> architecture_of_model(std::string_view name);
// Like architecture_of_model(), for the common models before Turing, against which `kiln check` can
// check a binary.
std::optional<uint32_t> architecture_of_old_model(std::string_view name);

}  // namespace kiln
