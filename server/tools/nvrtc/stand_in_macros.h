// The macros of the C headers that neither NVRTC nor every release of libcu++ defines.
#pragma once

#include <string>
#include <string_view>

namespace kiln {

// `definition` starts with a space, or with the parameters.
std::string define_once(std::string_view name, std::string_view definition);

// For a header such as "math". The first is in every set of stand-ins, and the second adds what the
// full set has.
std::string common_macros_of(std::string_view header);
std::string further_macros_of(std::string_view header);

}  // namespace kiln
