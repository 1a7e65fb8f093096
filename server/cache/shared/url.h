// Parses and escapes the URLs of shared tiers, with libcurl.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kiln {

struct Url {
  // An IPv6 address comes without its brackets.
  std::string host;
  std::optional<int> port;
  // The path has no leading slash.
  std::string path;
};

// Returns nothing if the URL is malformed, or has a query or a fragment.
std::optional<Url> parse_url(const std::string& text);

// Escapes all but letters, digits and "-._~".
std::string percent_encoded(std::string_view text);
// Reads the %XX escapes.
std::string percent_decoded(std::string_view text);

}  // namespace kiln
