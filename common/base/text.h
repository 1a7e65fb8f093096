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

// Formats a number with thousands separators: 101376 gives "101,376".
std::string grouped(uint64_t number);
// Returns "1 block" or "1,024 blocks", for a noun whose plural ends in "s".
std::string counted(uint64_t count, std::string_view noun);

// Replaces what is not valid UTF-8 by U+FFFD, as protobuf strings require.
std::string valid_utf8(std::string_view text);

// Returns `text`, or throws std::runtime_error if it is not valid UTF-8. Use it in place of
// valid_utf8() for text that must not be altered.
const std::string& require_utf8(const std::string& text);

// Returns `text` with control characters written as escapes, such as \x1b, so that printing it can
// neither control a terminal nor start a new line. The characters in `kept` are not escaped.
std::string printable(std::string_view text, std::string_view kept = "");

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string upper(std::string_view text);
// Splits `text` at each `separator`, and leaves out empty pieces.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
// Percent-encodes the characters of `path` that have a special meaning in a URI.
std::string as_uri_path(std::string_view path);
// If `text` starts with `prefix`, removes the prefix and returns true.
bool consume(std::string_view& text, std::string_view prefix);
// Returns the text between the first `open` and the next `close`, or nullopt if either is missing.
std::optional<std::string_view> between(std::string_view text, std::string_view open,
                                        std::string_view close);

// Returns nullopt unless the whole of `text` is a number.
std::optional<uint64_t> parse_unsigned(std::string_view text, int base = 10);
// Parses a size in bytes, such as "4096", "164,096 B", "0xC000", "48K", "48KiB" or "2 GB". Every
// unit is a power of 1024. Returns nullopt if the text is malformed.
std::optional<uint64_t> parse_size(std::string_view text);
// Parses a duration such as "90", "1.5s", "250ms", "10m", "12h" or "30d" into seconds. Returns
// nullopt if the text is malformed.
std::optional<double> parse_seconds(std::string_view text);

// Returns whether `text` is a number with thousands separators, such as "4,225".
bool is_grouped_number(std::string_view text);

// Whether `word` is in `text` as a whole identifier.
bool has_word(std::string_view text, std::string_view word);
// Returns the candidate that `typed` is most likely a misspelling of, or "" if none is close.
std::string nearest(std::string_view typed, const std::vector<std::string>& candidates);
// Truncates `text` to about `longest` bytes, and appends "..." if anything was cut off.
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
