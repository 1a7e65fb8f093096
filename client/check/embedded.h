// Finds the fatbins that a library stores as plain data. Only the library's own code knows which
// fatbin it loads on a GPU, so Kiln cannot check them, and warns the user.
#pragma once

#include "client/check/walk.h"

namespace kiln::checking {

// Returns the warning, or "" if there are no such fatbins. `objects` are ELF files in `binary`.
std::string warn_of_embedded_fatbins(const Binary& binary,
                                     const std::vector<std::string_view>& objects,
                                     const std::vector<v1::Device>& devices);

}  // namespace kiln::checking
