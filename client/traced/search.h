// Searches in megabytes of text. string_view's own search is much slower, since it stops at each
// occurrence of the first character.
#pragma once

#include <cstring>
#include <string_view>

namespace kiln::nvcc {

inline size_t find_in(std::string_view text, std::string_view part, size_t from = 0) {
  if (from > text.size()) return std::string_view::npos;
  const void* found = ::memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

inline bool holds(std::string_view text, std::string_view part) {
  return find_in(text, part) != std::string_view::npos;
}

}  // namespace kiln::nvcc
