// The macros of the C headers that neither NVRTC nor every release of libcu++ defines.
#pragma once

#include <string>
#include <string_view>

namespace kiln {

// Returns the #define lines for one header. `header` has no extension, as in "math".
std::string macros_of(std::string_view header);

}  // namespace kiln
