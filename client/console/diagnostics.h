// Prints a compiler's messages to stderr. Unless `full_log` is set, the messages are shortened to
// fit on a screen.
#pragma once

#include "common/launch/verdicts.h"

namespace kiln::cli {

// Prints the warnings and notes of a compile that succeeded.
void print_diagnostics(const Repeated<v1::Diagnostic>& diagnostics, bool full_log);

// Prints the error with its line of source and its fixes, and then a few further errors.
void print_failure(const v1::Error& error, const Repeated<v1::Diagnostic>& diagnostics,
                   bool full_log);

// Returns the first line of a diagnostic, as in "k.cu:3: warning: text".
std::string heading_of(const v1::Diagnostic& diagnostic);

}  // namespace kiln::cli
