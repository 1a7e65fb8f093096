#pragma once

#include <string_view>

namespace kiln {

// Of this release of Kiln.
std::string_view version();

}  // namespace kiln
