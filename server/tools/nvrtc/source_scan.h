// Helpers that scan C++ source text without preprocessing it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/base/text.h"

namespace kiln {

// Returns the offset just past the first `terminator` at or after `from`, or the text's size if
// there is none.
inline size_t past(std::string_view text, std::string_view terminator, size_t from) {
  const size_t at = text.find(terminator, from);
  return at == std::string_view::npos ? text.size() : at + terminator.size();
}

// Returns the offset just past the end of the line at `at`, including its continuation lines.
inline size_t past_line(std::string_view text, size_t at) {
  do {
    at = past(text, "\n", at);
  } while (at < text.size() &&
           (text.substr(0, at).ends_with("\\\n") || text.substr(0, at).ends_with("\\\r\n")));
  return at;
}

// Returns the offset just past the comment that starts at `at`, or `at` if none starts there.
inline size_t past_comment(std::string_view text, size_t at) {
  if (text.substr(at, 2) == "//") return past_line(text, at);
  return text.substr(at, 2) == "/*" ? past(text, "*/", at + 2) : at;
}

// Returns the offset just past the string or character literal that starts at `start`. If the quote
// is not closed on its line, as in an #error's text, only the quote is skipped.
inline size_t past_literal(std::string_view text, size_t start) {
  for (size_t at = start + 1; at < text.size() && text[at] != '\n'; ++at) {
    if (text[at] == text[start]) return at + 1;
    if (text[at] == '\\') ++at;
  }
  return start + 1;
}

struct Directive {
  // `line` starts with its #.
  explicit Directive(std::string_view line)
      : name(leading_identifier(trim(line.substr(1)))),
        operand(trim(trim(line.substr(1)).substr(name.size()))) {}

  int nesting() const { return name.starts_with("if") ? 1 : name == "endif" ? -1 : 0; }

  std::string_view name;
  std::string_view operand;
};

struct SourceInclude {
  std::string_view name;
  bool quoted;
  uint32_t line;
  // The offset just past the directive's line.
  size_t end;
};

// Returns every line that looks like an #include of a literal name, whether or not the preprocessor
// would reach it. The names point into `text`.
std::vector<SourceInclude> includes_in(std::string_view text);

// Whether the line is within an #if that tests the architecture.
bool is_under_architecture_guard(std::string_view text, uint32_t line);

}  // namespace kiln
