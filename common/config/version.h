#pragma once

#include <string_view>

namespace kiln {

// Returns the version of this release of Kiln.
std::string_view version();

}  // namespace kiln
