// Generates the maths functions of the stand-in headers. They refer to NVRTC's own functions, so
// that `sqrt` and `std::sqrt` are the same function, as they are with nvcc.
#pragma once

#include <string>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// Returns the text for <math.h>: the overloads that take an integer as a double. A call of
// `pow(float, int)` or `pow(double, int)` is ambiguous with them, unless `pow` has been renamed.
std::string global_maths();
// Returns the text for <cmath>, which declares the functions in namespace std.
std::string maths_in_std();

// Returns the text of a header that hides NVRTC's overloads of `pow` behind a macro. It must be
// included before anything else.
std::string renamed_pow();
// Whether the program needs renamed_pow() to get past this error.
bool needs_renamed_pow(const v1::Diagnostic& error);

}  // namespace kiln
