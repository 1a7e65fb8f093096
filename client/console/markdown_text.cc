#include "client/console/markdown_text.h"

#include "common/base/text.h"

namespace kiln::cli {

// Character references, unlike backslashes, also keep tables, mentions and HTML inert.
std::string markdown_text(std::string_view given, size_t max_length) {
  const std::string text =
      printable(given.size() > max_length ? valid_utf8(given.substr(0, max_length)) + "…" : given);
  std::string escaped;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto is_letter = [&](size_t at) {
      return at < text.size() && text[at] != '_' && is_identifier_char(text[at]);
    };
    const bool within_word = text[i] == '_' && is_letter(i - 1) && is_letter(i + 1);
    const bool special = contains("<>&|`*_[]\\~!@#$\"", {&text[i], 1}) && !within_word;
    escaped += special ? fmt::format("&#{};", static_cast<int>(text[i])) : text.substr(i, 1);
  }
  return escaped;
}

std::string markdown_code(std::string_view name, size_t max_length) {
  return "<code>" + markdown_text(name, max_length) + "</code>";
}

}  // namespace kiln::cli
