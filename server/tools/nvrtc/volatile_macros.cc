#include "server/tools/nvrtc/volatile_macros.h"

#include <utility>

#include "common/base/text.h"

namespace kiln {
namespace {

constexpr std::string_view kClockMacros[] = {"__DATE__", "__TIME__"};
constexpr size_t kClockMacroLength = 8;

uint64_t piece_bit(size_t begin, size_t end) {
  return uint64_t{1} << (begin * kClockMacroLength + end - 1);
}

// Just past the next `terminator` from `from` on, or the end of the text.
size_t past(std::string_view text, std::string_view terminator, size_t from) {
  const size_t at = text.find(terminator, from);
  return at == std::string_view::npos ? text.size() : at + terminator.size();
}

// Just past the end of the line, continuation lines included.
size_t past_line(std::string_view text, size_t at) {
  do {
    at = past(text, "\n", at);
  } while (at < text.size() &&
           (text.substr(0, at).ends_with("\\\n") || text.substr(0, at).ends_with("\\\r\n")));
  return at;
}

// `at` itself if no comment starts there.
size_t past_comment(std::string_view text, size_t at) {
  if (text.substr(at, 2) == "//") return past_line(text, at);
  return text.substr(at, 2) == "/*" ? past(text, "*/", at + 2) : at;
}

// A quote that its line does not close, as in an #error's text, stands for itself.
size_t past_literal(std::string_view text, size_t start) {
  for (size_t at = start + 1; at < text.size() && text[at] != '\n'; ++at) {
    if (text[at] == text[start]) return at + 1;
    if (text[at] == '\\') ++at;
  }
  return start + 1;
}

size_t past_raw_string(std::string_view text, size_t quote) {
  constexpr size_t kLongestDelimiter = 16;
  const auto delimiter = between(text.substr(quote, kLongestDelimiter + 2), "\"", "(");
  return delimiter ? past(text, fmt::format("){}\"", *delimiter), quote) : quote;
}

}  // namespace

void Mentions::scan(std::string_view text) {
  std::string spliced;
  if (contains(text, "\\\n") || contains(text, "\\\r\n")) {
    text = spliced = replace_all(replace_all(text, "\\\r\n", ""), "\\\n", "");
  }
  for (size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (is_identifier_char(c)) {
      const std::string_view word = leading_identifier(text.substr(at));
      note(word);
      at += word.size();
      const std::string_view next = text.substr(at, 1);
      if (next == "\"" && has(std::array{"R", "LR", "uR", "UR", "u8R"}, word)) {
        at = past_raw_string(text, at);
      } else if (next == "'" &&
                 (is_digit(c) || (at > word.size() && text[at - word.size() - 1] == '\''))) {
        // A digit separator.
        ++at;
      }
    } else if (c == '"' || c == '\'') {
      at = past_literal(text, at);
    } else {
      at = c == '/' ? std::max(past_comment(text, at), at + 1) : at + 1;
    }
  }
}

void Mentions::note(std::string_view identifier) {
  if (identifier == "__BASE_FILE__") base_file_ = true;
  if (identifier.size() > kClockMacroLength || identifier[0] >= 'a') return;
  for (size_t word = 0; word < pieces_.size(); ++word) {
    const std::string_view macro = kClockMacros[word];
    for (size_t at = 0; (at = macro.find(identifier, at)) != std::string_view::npos; ++at) {
      pieces_[word] |= piece_bit(at, at + identifier.size());
    }
  }
}

void Mentions::merge(const Mentions& other) {
  for (size_t word = 0; word < pieces_.size(); ++word) pieces_[word] |= other.pieces_[word];
  base_file_ = base_file_ || other.base_file_;
}

bool Mentions::whole_clock() const {
  return ((pieces_[0] | pieces_[1]) & piece_bit(0, kClockMacroLength)) != 0;
}

bool Mentions::spells(size_t word) const {
  const auto seen = [&](size_t begin, size_t end) {
    return begin == end || (pieces_[word] & piece_bit(begin, end)) != 0;
  };
  for (size_t first = 0; first <= kClockMacroLength; ++first) {
    for (size_t second = first; second <= kClockMacroLength; ++second) {
      if (seen(0, first) && seen(first, second) && seen(second, kClockMacroLength)) return true;
    }
  }
  return false;
}

std::vector<IncludePrefix> include_prefixes(std::string_view source) {
  constexpr size_t kMostPrefixes = 32;
  std::vector<IncludePrefix> prefixes;
  std::string directives;
  size_t last_end = 0;
  size_t lines_left_out = 0;
  int depth = 0;
  bool new_include = false;
  for (size_t at = 0; prefixes.size() < kMostPrefixes;) {
    at = source.find_first_not_of(" \t\r\n", at);
    if (at == std::string_view::npos) break;
    if (const size_t next = past_comment(source, at); next != at) {
      at = next;
      continue;
    }
    const size_t end = past_line(source, at);
    const std::string_view line = source.substr(at, end - at);
    if (line[0] != '#' || !line.ends_with('\n') || contains(line, "/*") ||
        contains(line, "__FILE__")) {
      break;
    }
    lines_left_out += std::ranges::count(source.substr(last_end, at - last_end), '\n');
    const std::string_view directive = trim(line.substr(1));
    const std::string_view name = leading_identifier(directive);
    const std::string_view operand = trim(directive.substr(name.size()));
    const bool names_header = operand.starts_with('<') || operand.starts_with('"');
    if (name == "if" || name == "elif" || (name == "include" && !names_header)) {
      directives.append(std::exchange(lines_left_out, 0), '\n');
    }
    if (name == "include") {
      new_include = true;
    } else if (name.starts_with("if")) {
      ++depth;
    } else if (name == "endif") {
      --depth;
    } else if (!has(std::array{"define", "undef", "else", "elif"}, name)) {
      break;
    }
    directives += line;
    at = last_end = end;
    if (depth == 0 && std::exchange(new_include, false)) prefixes.push_back({directives, end});
  }
  if (prefixes.empty()) prefixes.push_back({"", 0});
  return prefixes;
}

}  // namespace kiln
