// Reads the text that a request carries. This does not include headers on disk.
#pragma once

#include "kiln/v1/messages.pb.h"

namespace kiln {

// Returns the program's source as UTF-8.
std::string source_text_of(const v1::Program& program);

// Returns whether `word` occurs in the program's source, options or in-memory headers.
bool mentions(const v1::Program& program, std::string_view word);

}  // namespace kiln
