// The maths of the stand-in headers. They name NVRTC's own functions, so that `sqrt` and
// `std::sqrt` are one function, as they are to nvcc.
#pragma once

#include <string>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// For <math.h>: the overloads that take an integer as a double. A call of `pow(float, int)` or
// `pow(double, int)` is ambiguous with them, unless `pow` has been renamed.
std::string global_maths();
// For <cmath>.
std::string maths_in_std();

// A header to include before all else, which hides NVRTC's overloads of `pow` behind a macro.
std::string renamed_pow();
// Whether the program needs renamed_pow() to get past this error.
bool needs_renamed_pow(const v1::Diagnostic& error);

}  // namespace kiln
