// Explains the errors of ptxas, NVIDIA's back end, which any tool that assembles PTX can report.
#pragma once

#include <optional>
#include <vector>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

using Errors = std::vector<const v1::Diagnostic*>;

// Returns pointers to the diagnostics whose severity is ERROR.
Errors errors_among(const std::vector<v1::Diagnostic>& diagnostics);

// Returns an error that has the file and line of `where`.
v1::Error error_at(const v1::Diagnostic& where, v1::ErrorCode code, const std::string& message);

void add_other_target_fix(v1::Error& error);

// Returns a structured error if the first of `errors` is about instructions, memory or registers
// that the target lacks, and nothing otherwise. `errors` must not be empty, but may hold any text.
std::optional<v1::Error> explain_ptxas_failure(const Errors& errors, const std::string& target);

}  // namespace kiln
