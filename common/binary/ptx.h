// Reads PTX, as far as that needs no assembler. Safe on any bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// Returns the latest version of PTX that a release of CUDA reads, such as "9.0" for 13000.
std::string newest_ptx_version(uint32_t cuda_version);

// Whether its first token is .version, as is true of all PTX and of no C++.
bool is_ptx(std::string_view text);

// Its target, its kernels, and as `cuda_version` the first release that reads its version of PTX.
v1::Artifact read_ptx(std::string_view ptx);

struct PtxKernel {
  std::string_view name;
  // The tokens of each parameter's declaration, such as ".param .f32 k_param_0".
  std::vector<std::string> parameters;
};

// Much quicker than read_ptx, since it reads no code.
std::vector<PtxKernel> kernels_declared_in(std::string_view ptx);
// The symbols of the kernels that read_ptx finds. This too reads no code.
std::vector<std::string> kernels_defined_in(std::string_view ptx);

}  // namespace kiln
