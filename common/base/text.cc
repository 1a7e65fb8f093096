#include "common/base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <utf8.h>

#include <charconv>
#include <cstdlib>
#include <numeric>
#include <utility>

namespace kiln {
namespace {

// In Debian's build of Abseil, absl::string_view is a type of its own.
absl::string_view as_absl(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace

std::string grouped(uint64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

std::string valid_utf8(std::string_view text) {
  if (utf8::is_valid(text.begin(), text.end())) return std::string(text);
  // Older releases of the library throw on a sequence that the text's end cuts short.
  const std::string ended = std::string(text) + ' ';
  std::string valid;
  utf8::replace_invalid(ended.begin(), ended.end(), std::back_inserter(valid));
  valid.pop_back();
  return valid;
}

const std::string& require_utf8(const std::string& text) {
  if (utf8::is_valid(text.begin(), text.end())) return text;
  throw std::runtime_error(fmt::format("'{}' is not UTF-8", valid_utf8(text)));
}

std::string printable(std::string_view text, std::string_view kept) {
  const std::string valid = valid_utf8(text);
  std::string shown;
  for (size_t i = 0; i < valid.size(); ++i) {
    const auto byte = static_cast<unsigned char>(valid[i]);
    // U+0080 to U+009F are controls too.
    if (byte == 0xC2 && static_cast<unsigned char>(valid[i + 1]) < 0xA0) {
      shown += fmt::format("\\u{:04x}", static_cast<unsigned char>(valid[++i]));
    } else if ((byte < 0x20 || byte == 0x7F) && !contains(kept, {&valid[i], 1})) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += valid[i];
    }
  }
  return shown;
}

std::string as_uri_path(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    const bool plain = is_identifier_char(c) || contains("/.-~", {&c, 1});
    escaped += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return escaped;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lower(std::string_view text) { return absl::AsciiStrToLower(as_absl(text)); }

std::string upper(std::string_view text) { return absl::AsciiStrToUpper(as_absl(text)); }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end > 0) pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  return absl::StrReplaceAll(as_absl(text), {{as_absl(from), as_absl(to)}});
}

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<std::string_view> between(std::string_view text, std::string_view open,
                                        std::string_view close) {
  const size_t start = text.find(open);
  if (start == std::string_view::npos) return std::nullopt;
  text.remove_prefix(start + open.size());
  const size_t end = text.find(close);
  if (end == std::string_view::npos) return std::nullopt;
  return text.substr(0, end);
}

std::optional<uint64_t> parse_unsigned(std::string_view text, int base) {
  uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, base);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

std::optional<uint64_t> parse_size(std::string_view text) {
  text = trim(text);
  if (consume(text, "0x") || consume(text, "0X")) return parse_unsigned(text, 16);
  const size_t digits = std::min(text.find_first_not_of("0123456789,"), text.size());
  const std::string_view written = text.substr(0, digits);
  const std::optional<uint64_t> number = is_grouped_number(written)
                                             ? parse_unsigned(replace_all(written, ",", ""))
                                             : parse_unsigned(written);
  const std::string unit = lower(trim(text.substr(digits)));
  if (!number || unit.empty() || unit == "b") return number;

  const size_t power = std::string_view("kmgt").find(unit[0]);
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos) return std::nullopt;
  if (!rest.empty() && rest != "b" && rest != "i" && rest != "ib") return std::nullopt;
  const size_t shift = 10 * (power + 1);
  if (*number > UINT64_MAX >> shift) return std::nullopt;
  return *number << shift;
}

std::optional<double> parse_seconds(std::string_view text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  // The upper bound keeps every later conversion to a clock's ticks in range.
  constexpr double kLongest = 100 * 365 * 86400.0;
  if (error != std::errc()) return std::nullopt;
  static constexpr std::pair<std::string_view, double> kUnits[] = {
      {"", 1}, {"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  for (const auto& [unit, seconds] : kUnits) {
    const double total = number * seconds;
    if (std::string_view(stop, end) == unit && total >= 0 && total <= kLongest) return total;
  }
  return std::nullopt;
}

bool is_grouped_number(std::string_view text) {
  const std::optional<uint64_t> number = parse_unsigned(replace_all(text, ",", ""));
  return contains(text, ",") && number && grouped(*number) == text;
}

bool has_word(std::string_view text, std::string_view word) {
  for (size_t at = 0; !word.empty() && (at = text.find(word, at)) != std::string_view::npos; ++at) {
    const size_t end = at + word.size();
    if ((at == 0 || !is_identifier_char(text[at - 1])) &&
        (end == text.size() || !is_identifier_char(text[end]))) {
      return true;
    }
  }
  return false;
}

std::string nearest(std::string_view typed, const std::vector<std::string>& candidates) {
  constexpr size_t kLongest = 128;
  const std::string a = lower(typed);
  size_t least = std::min<size_t>(3, a.size() / 4 + 1) + 1;
  std::string best;
  for (const std::string& candidate : candidates) {
    if (a.size() > kLongest ||
        std::max(a.size(), candidate.size()) - std::min(a.size(), candidate.size()) >= least) {
      continue;
    }
    // Levenshtein's distance, a row at a time.
    const std::string b = lower(candidate);
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
      size_t diagonal = row[0]++;
      for (size_t j = 0; j < b.size(); ++j) {
        const size_t replaced = std::exchange(diagonal, row[j + 1]) + (letter == b[j] ? 0 : 1);
        row[j + 1] = std::min({replaced, row[j] + 1, row[j + 1] + 1});
      }
    }
    if (row.back() >= least || row.back() >= a.size()) continue;
    least = row.back();
    best = candidate;
  }
  return best;
}

std::string shortened(std::string_view text, size_t longest) {
  return text.size() <= longest ? std::string(text) : valid_utf8(text.substr(0, longest)) + "...";
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace kiln
