#pragma once

#include <string_view>

namespace kiln::nvcc {

// Whether a front end's argument asks for code that a device link will take.
inline bool is_relocatable_flag(std::string_view flag) {
  return flag == "--device-c" || flag == "--partial-link";
}

}  // namespace kiln::nvcc
