// Prints what a compiler said. Unless `full_log` is set, it is cut to fit on a screen.
#pragma once

#include "common/launch/verdicts.h"

namespace kiln::cli {

void print_diagnostics(const Repeated<v1::Diagnostic>& diagnostics, bool full_log);

// The cause first, with its line of source and its fixes.
void print_failure(const v1::Error& error, const Repeated<v1::Diagnostic>& diagnostics,
                   bool full_log);

// As in "k.cu:3: warning: text".
std::string heading_of(const v1::Diagnostic& diagnostic);

}  // namespace kiln::cli
