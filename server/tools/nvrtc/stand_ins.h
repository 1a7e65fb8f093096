// NVRTC has no standard library. These headers are searched last, and forward to libcu++.
#pragma once

#include <string>
#include <string_view>

namespace kiln {

// Null if there is no stand-in of that name.
const std::string* find_stand_in(std::string_view name);

}  // namespace kiln
