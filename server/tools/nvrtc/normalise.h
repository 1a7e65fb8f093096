// From a caller's options to those that NVRTC is given. Both functions throw INVALID_OPTION.
#pragma once

#include <optional>

#include "common/launch/target.h"
#include "common/nvrtc/options.h"
#include "kiln/v1/kernel.pb.h"

namespace kiln {

// Gives each option one spelling, translates nvcc's or drops them with a note, and sorts macros,
// whose order matters only within one name. Architecture options are checked against `target`
// and left out.
std::vector<Option> normalise_options(const std::vector<Option>& options, const Target& target,
                                      uint32_t cuda_version, std::vector<v1::Diagnostic>& notes);

// For strict mode, where options go to NVRTC as they were spelt.
void check_allowed(const std::vector<Option>& options, uint32_t cuda_version);

// What the last -arch names, if it is a target.
std::optional<Target> target_in(const std::vector<Option>& options);

// "N" for -DN=4 and for -DN(x)=x.
std::string_view macro_name(const Option& option);

}  // namespace kiln
