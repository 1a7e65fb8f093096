#include "common/binary/ptx_tokens.h"

#include <algorithm>

#include "common/base/text.h"

namespace kiln::ptx {

void skip_to(std::string_view& text, size_t position) {
  text.remove_prefix(std::min(position, text.size()));
}

void skip_blanks_and_comments(std::string_view& text) {
  while (true) {
    skip_to(text, text.find_first_not_of(" \t\r\n"));
    const bool line_comment = consume(text, "//");
    if (!line_comment && !consume(text, "/*")) return;
    const std::string_view end = line_comment ? "\n" : "*/";
    skip_to(text, text.find(end));
    consume(text, end);
  }
}

std::string_view take_token(std::string_view& text) {
  skip_blanks_and_comments(text);
  const auto is_part = [](char c) { return is_identifier_char(c) || contains(".$%", {&c, 1}); };
  const auto length = static_cast<size_t>(std::ranges::find_if_not(text, is_part) - text.begin());
  const std::string_view token = text.substr(0, std::max<size_t>(length, 1));
  text.remove_prefix(token.size());
  return token;
}

size_t find_directive(std::string_view text, std::string_view directive) {
  constexpr size_t kNowhere = std::string_view::npos;
  for (size_t at = text.find(directive); at != kNowhere; at = text.find(directive, at + 1)) {
    constexpr size_t kLongestLine = 256;
    std::string_view before =
        text.substr(at - std::min(at, kLongestLine), std::min(at, kLongestLine));
    before.remove_prefix(before.rfind('\n') + 1);
    const bool whole_word = leading_identifier(text.substr(at + 1)) == directive.substr(1);
    if (whole_word && !contains(before, "//") && !contains(before, "\"")) return at;
  }
  return kNowhere;
}

}  // namespace kiln::ptx
