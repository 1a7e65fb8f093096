// The CUresult codes that `kiln run --as` returns to a program, and their names.
#pragma once

#include <string>

#include "kiln/v1/kernel.pb.h"

namespace kiln::emulating {

// What a program gets for code that the named GPU would run, but that the real GPU cannot.
constexpr int kNotSupported = 801;

// Returns the CUresult that the named GPU's driver would give for one of Kiln's errors.
int driver_result(v1::ErrorCode code);
// Returns the name of a CUresult, such as "CUDA_ERROR_INVALID_VALUE".
std::string result_name(int result);

}  // namespace kiln::emulating
