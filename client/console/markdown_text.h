// Escapes a user's text so that Markdown shows it literally. `markdown_code` also wraps the text in
// <code> tags. Both functions truncate the text to `max_length` bytes.
#pragma once

#include <string>
#include <string_view>

namespace kiln::cli {

std::string markdown_text(std::string_view given, size_t max_length = 160);
std::string markdown_code(std::string_view name, size_t max_length = 160);

}  // namespace kiln::cli
