#pragma once

#include <array>
#include <string_view>

namespace kiln {

// A compiler that runs in the caller's process, which alone vouches for what it makes.
struct CallerToolName {
  // As the proto, flags and statistics spell it.
  std::string_view tool;
  std::string_view label;
  // What its compiles and hits count.
  std::string_view unit;
  // Else the drop-in reaches it.
  bool has_python_hook;
};

inline constexpr std::array kCallerTools = {
    CallerToolName{"triton", "Triton", "kernels", true},
    CallerToolName{"inductor", "Inductor", "graphs", true},
    CallerToolName{"jax", "JAX", "executables", true},
    CallerToolName{"driver", "the driver", "modules", false},
    CallerToolName{"nvcc", "nvcc", "files", false}};

}  // namespace kiln
