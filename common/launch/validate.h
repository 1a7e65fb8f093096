// The parts of launch checking that kiln/launch.h does not publish.
#pragma once

#include "common/launch/dims.h"

namespace kiln {

// Only whether the binary loads.
v1::Verdict validate_load(const v1::Artifact& artifact, const v1::Device& device);

// The block that a launch runs with.
Dims block_of(const v1::Launch& launch, const v1::Kernel& kernel);

// Reads "4096", "48K", "max" or "@SYMBOL" into the launch. False if it is none of these.
bool set_dynamic_shared(v1::Launch& launch, std::string_view text);

// Reads "cubin", "ptx", "lto-ir" or "fatbin".
std::optional<v1::OutputKind> parse_output_kind(std::string_view text);

// Says on which targets `bytes` of shared memory for each block would fit.
void add_targets_with_room(v1::Error& error, uint64_t bytes);

}  // namespace kiln
