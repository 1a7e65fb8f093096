// Whether a binary loads on a GPU at all.
#pragma once

#include <optional>
#include <string>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// Throws a Refusal if it does not load. Returns what could not be decided, if anything.
std::optional<std::string> check_loads(const v1::Artifact& artifact, const v1::Device& device);

}  // namespace kiln
