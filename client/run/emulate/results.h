// The codes with which the driver refuses things. They are values of CUresult.
#pragma once

#include <string>

#include "kiln/v1/kernel.pb.h"

namespace kiln::emulating {

// What a program gets for code that the named GPU would run, but that the real GPU cannot.
constexpr int kNotSupported = 801;

int driver_result(v1::ErrorCode code);
// Such as "CUDA_ERROR_INVALID_VALUE".
std::string result_name(int result);

}  // namespace kiln::emulating
