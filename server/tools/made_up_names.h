#pragma once

#include <string_view>

namespace kiln {

// Returns whether a program's base name says nothing about its content, because it is a library's
// default name, a hash, or the name of a temporary file. Such a name cannot tell an edited program
// from an unrelated one.
bool is_made_up_name(std::string_view name);

}  // namespace kiln
