// C++ symbols as people read them. Safe on any text, in bounded time and memory.
#pragma once

#include <string>

namespace kiln {

// "_Z1kILi8EEvPf" as "void k<8>(float*)". One whose text would be too long loses its arguments,
// as in "ns::k<...>". What is no mangled name is returned as it is.
std::string demangled(const std::string& symbol);

}  // namespace kiln
