// Extracts the information that PTX gives without being assembled. Any input is safe.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// Returns the latest version of PTX that a release of CUDA reads, such as "9.0" for 13000.
std::string newest_ptx_version(uint32_t cuda_version);

// Returns whether the first token is .version, which is true of all PTX and never of C++.
bool is_ptx(std::string_view text);

// Returns an artifact with the PTX's target and kernels. Its `cuda_version` is the first CUDA
// release that supports this version of PTX.
v1::Artifact read_ptx(std::string_view ptx);

struct PtxKernel {
  std::string_view name;
  // The tokens of each parameter's declaration, such as ".param .f32 k_param_0".
  std::vector<std::string> parameters;
};

// Returns each kernel's name and parameters. This is much faster than read_ptx(), because it does
// not analyse the kernels' code.
std::vector<PtxKernel> kernels_declared_in(std::string_view ptx);
// Returns the symbols of the kernels that read_ptx() would find, without analysing their code.
std::vector<std::string> kernels_defined_in(std::string_view ptx);

}  // namespace kiln
