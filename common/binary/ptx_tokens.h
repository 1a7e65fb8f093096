// A tokenizer for PTX. Any input is safe. The functions that take `text` by reference advance it
// past what they read.
#pragma once

#include <string_view>

namespace kiln::ptx {

// Removes the first `position` bytes of `text`, or all of `text` if it is shorter.
void skip_to(std::string_view& text, size_t position);
void skip_blanks_and_comments(std::string_view& text);

// Returns a name, a number, a directive, an instruction with its modifiers, or a single character.
std::string_view take_token(std::string_view& text);

// Returns the position of the next `directive`, such as ".entry", outside line comments and
// strings, or npos if there is none.
size_t find_directive(std::string_view text, std::string_view directive);

}  // namespace kiln::ptx
