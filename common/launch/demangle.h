// Demangles C++ symbols. Any input is safe, and takes bounded time and memory.
#pragma once

#include <string>

namespace kiln {

// Returns "void k<8>(float*)" for "_Z1kILi8EEvPf". If the result would be too long, its arguments
// are left out, as in "ns::k<...>". A symbol that is not mangled is returned unchanged.
std::string demangled(const std::string& symbol);

}  // namespace kiln
