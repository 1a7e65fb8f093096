// Turns a caller's options into the options that NVRTC is given. normalise_options() and
// check_allowed() throw a Refusal with INVALID_OPTION for an option that they reject.
#pragma once

#include <optional>

#include "common/launch/target.h"
#include "common/nvrtc/options.h"
#include "kiln/v1/kernel.pb.h"

namespace kiln {

// Gives each option one canonical spelling, and translates nvcc's options or drops them with a
// warning in `notes`. Sorts macros by name, since order matters only among those of the same name.
// Architecture options are checked against `target` and left out.
std::vector<Option> normalise_options(const std::vector<Option>& options, const Target& target,
                                      uint32_t cuda_version, std::vector<v1::Diagnostic>& notes);

// Checks the options of strict mode, in which they go to NVRTC exactly as the caller spelt them.
void check_allowed(const std::vector<Option>& options, uint32_t cuda_version);

// Returns the target of the last -arch option, or nothing if there is none or it names no target.
std::optional<Target> target_in(const std::vector<Option>& options);

// Returns the macro's name: "N" for -DN=4 and for -DN(x)=x.
std::string_view macro_name(const Option& option);

}  // namespace kiln
