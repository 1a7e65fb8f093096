#pragma once

#include <string_view>

namespace kiln::nvcc {

// Returns whether an argument of nvcc's front end asks for relocatable device code.
inline bool is_relocatable_flag(std::string_view flag) {
  return flag == "--device-c" || flag == "--partial-link";
}

}  // namespace kiln::nvcc
