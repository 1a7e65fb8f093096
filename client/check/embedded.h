// Finds the fatbins that a library keeps as plain data. Only the library's own code knows which of
// them it loads on a GPU, so they cannot be checked, and the user is warned.
#pragma once

#include "client/check/walk.h"

namespace kiln::checking {

// Returns the warning, or "" if there are no such fatbins. `objects` are ELF files in `binary`.
std::string warn_of_embedded_fatbins(const Binary& binary,
                                     const std::vector<std::string_view>& objects,
                                     const std::vector<v1::Device>& devices);

}  // namespace kiln::checking
