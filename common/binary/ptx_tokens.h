// Takes the text of PTX apart. Each function is safe on any bytes, and moves `text` past what it
// read.
#pragma once

#include <string_view>

namespace kiln::ptx {

// A position past the end leaves nothing.
void skip_to(std::string_view& text, size_t position);
void skip_blanks_and_comments(std::string_view& text);

// Returns a name, a number, a directive, an instruction with its modifiers, or a single character.
std::string_view take_token(std::string_view& text);

// Returns where a directive such as ".entry" next stands outside line comments and strings, or
// npos.
size_t find_directive(std::string_view text, std::string_view directive);

}  // namespace kiln::ptx
