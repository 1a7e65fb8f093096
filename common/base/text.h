// Small string helpers.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

// 101376 as "101,376".
std::string grouped(uint64_t number);

// Replaces what is not valid UTF-8 by U+FFFD, as protobuf strings require.
std::string valid_utf8(std::string_view text);

// For text that must arrive as it is. Throws std::runtime_error.
const std::string& require_utf8(const std::string& text);

// With its control characters written as escapes, such as \x1b, so that it can neither steer a
// terminal nor start a line. Those in `kept` stay.
std::string printable(std::string_view text, std::string_view kept = "");

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string upper(std::string_view text);
// Leaves out empty pieces.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
// A path, with the characters escaped that would mean something else in a URI.
std::string as_uri_path(std::string_view path);
// Drops `prefix` from `text` if it is there.
bool consume(std::string_view& text, std::string_view prefix);
// What lies between the first `open` and the next `close`.
std::optional<std::string_view> between(std::string_view text, std::string_view open,
                                        std::string_view close);

// The whole text must be the number.
std::optional<uint64_t> parse_unsigned(std::string_view text, int base = 10);
// "4096", "164,096 B", "0xC000", "48K", "48KiB", "2 GB": every unit is a power of 1024.
std::optional<uint64_t> parse_size(std::string_view text);
// "90", "1.5s", "250ms", "10m", "12h", "30d".
std::optional<double> parse_seconds(std::string_view text);

// Whether it has the form of "4,225": digits with a comma before each three.
bool is_grouped_number(std::string_view text);

// Whether `word` is in `text` as a whole identifier.
bool has_word(std::string_view text, std::string_view word);
// The candidate that `typed` is most likely a misspelling of, or "".
std::string nearest(std::string_view typed, const std::vector<std::string>& candidates);
// Cut to about `longest` bytes, with "..." where that was needed.
std::string shortened(std::string_view text, size_t longest);

// The value of an environment variable, or "" if it is not set.
std::string environment(const char* name);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

inline bool is_identifier_char(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

inline std::string_view leading_identifier(std::string_view text) {
  return text.substr(0,
                     std::find_if_not(text.begin(), text.end(), is_identifier_char) - text.begin());
}

template <class Range, class Value>
bool has(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

template <class Range>
std::string join(const Range& pieces, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& piece : pieces) {
    text.append(before).append(piece);
    before = separator;
  }
  return text;
}

}  // namespace kiln
