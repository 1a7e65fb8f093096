// Functions that search megabytes of text. They use memmem, since string_view's own search stops at
// each occurrence of the first character, and so is much slower.
#pragma once

#include <cstring>

#include "common/base/text.h"

namespace kiln::traced {

inline bool holds(std::string_view text, std::string_view part) {
  return ::memmem(text.data(), text.size(), part.data(), part.size()) != nullptr;
}

// Returns the offset of each occurrence of `part`, which must not be empty.
inline std::vector<size_t> occurrences(std::string_view text, std::string_view part) {
  std::vector<size_t> offsets;
  for (size_t at = 0;
       const void* found = ::memmem(text.data() + at, text.size() - at, part.data(), part.size());)
    at = offsets.emplace_back(static_cast<const char*>(found) - text.data()) + 1;
  return offsets;
}

inline std::string_view line_around(std::string_view text, size_t at) {
  const size_t start = text.rfind('\n', at) + 1;
  return text.substr(start, text.find('\n', at) - start);
}

// Returns the text's bytes as a list of decimal numbers, which is how PTX spells a string.
inline std::string in_decimal(std::string_view text) {
  std::string numbers;
  for (const unsigned char c : text) numbers += fmt::format("{}, ", c);
  return numbers;
}

inline bool is_hex(std::string_view text) { return parse_unsigned(text, 16).has_value(); }

}  // namespace kiln::traced
