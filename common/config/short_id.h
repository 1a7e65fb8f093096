// The short form of a cache entry's id.
#pragma once

#include <string>
#include <string_view>

namespace kiln {

constexpr size_t kIdDigits = 64;
// The entries of one key, which differ in their headers, share the first half of their ids.
constexpr size_t kIdKeyDigits = kIdDigits / 2;
// This many digits tell keys apart in a cache of any likely size.
constexpr size_t kShortKeyDigits = 12;

// Abbreviates an id in hex to the start of each of its halves, as in "3fa9c2d1e07b-5c0e91aa". The
// second part distinguishes the entries of one key.
inline std::string short_id(std::string_view id) {
  constexpr size_t kSecondHalfDigits = 8;
  return std::string(id.substr(0, kShortKeyDigits))
      .append("-")
      .append(id.substr(kIdKeyDigits, kSecondHalfDigits));
}

}  // namespace kiln
