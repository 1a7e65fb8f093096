// Puts users' text into Markdown as text. Both functions cut it at `max_length` bytes.
#pragma once

#include <string>
#include <string_view>

namespace kiln::cli {

std::string markdown_text(std::string_view given, size_t max_length = 160);
std::string markdown_code(std::string_view name, size_t max_length = 160);

}  // namespace kiln::cli
