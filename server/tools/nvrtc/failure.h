// Turns the diagnostics of a failed NVRTC compile into one structured error.
#pragma once

#include <string>
#include <vector>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

constexpr const char* kNoHostLibraryFix =
    "device code has no host library: guard its use with #ifndef __CUDACC_RTC__, or see "
    "<cuda/std/...>";

// Returns the error for a compile whose nvrtcResult is `result`. Any diagnostics are safe input.
v1::Error explain_failure(int result, const std::vector<v1::Diagnostic>& diagnostics,
                          const std::string& target);

// Returns the source line that the compiler printed with the diagnostic, or "" if it printed none.
std::string_view source_line_of(const v1::Diagnostic& diagnostic);

// NVRTC reads a function whose first parameter has an unknown type as a variable, and reports
// errors about that variable first. This moves the error about the unknown type before them.
void put_cause_first(std::vector<v1::Diagnostic>& diagnostics);

}  // namespace kiln
