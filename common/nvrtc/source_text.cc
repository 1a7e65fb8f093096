#include "common/nvrtc/source_text.h"

#include "common/base/errors.h"
#include "common/base/text.h"

namespace kiln {
namespace {

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

struct WideEncoding {
  size_t width;
  bool big_endian;
};

uint32_t unit_at(std::string_view text, size_t at, WideEncoding encoding) {
  uint32_t unit = 0;
  for (size_t i = 0; i < encoding.width; ++i) {
    const size_t byte = encoding.big_endian ? i : encoding.width - 1 - i;
    unit = unit << 8U | static_cast<unsigned char>(text[at + byte]);
  }
  return unit;
}

// By its mark or, with none, because most of its units are ASCII, as in any program.
std::optional<WideEncoding> wide_encoding_of(std::string_view text) {
  if (text.find('\0') == std::string_view::npos) return std::nullopt;
  for (const WideEncoding encoding : {WideEncoding{4, false}, {4, true}, {2, false}, {2, true}}) {
    if (text.size() % encoding.width != 0) continue;
    size_t ascii = 0;
    for (size_t at = 0; at < text.size(); at += encoding.width) {
      const uint32_t unit = unit_at(text, at, encoding);
      if (unit > 0 && unit < 0x80) ++ascii;
    }
    const bool marked = unit_at(text, 0, encoding) == 0xFEFF;
    if (marked || ascii * 2 > text.size() / encoding.width) return encoding;
  }
  return std::nullopt;
}

void append_utf8(std::string& text, uint32_t point) {
  const unsigned trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  constexpr uint32_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLeads[trailing] | point >> (6 * trailing));
  for (unsigned i = trailing; i-- > 0;)
    text += static_cast<char>(0x80U | (point >> (6 * i) & 0x3FU));
}

std::optional<std::string> decode(std::string_view text, WideEncoding encoding) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); at += encoding.width) {
    uint32_t point = unit_at(text, at, encoding);
    if (encoding.width == 2 && (point & 0xFC00U) == 0xD800 && at + 2 < text.size()) {
      const uint32_t low = unit_at(text, at += 2, encoding);
      if ((low & 0xFC00U) != 0xDC00) return std::nullopt;
      point = 0x10000 + ((point & 0x3FFU) << 10U | (low & 0x3FFU));
    }
    if (point > 0x10FFFF || (point >= 0xD800 && point < 0xE000)) return std::nullopt;
    append_utf8(decoded, point);
  }
  return decoded;
}

size_t next_lone_return(std::string_view text, size_t from) {
  size_t at = text.find('\r', from);
  while (at != std::string_view::npos && text.substr(at, 2) == "\r\n") at = text.find('\r', at + 2);
  return at;
}

}  // namespace

std::optional<std::string> repair_text(std::string_view text) {
  std::optional<std::string> repaired;
  if (const std::optional<WideEncoding> encoding = wide_encoding_of(text)) {
    repaired = decode(text, *encoding);
  }
  if (!repaired) {
    if (!text.starts_with(kUtf8Mark) && next_lone_return(text, 0) == std::string::npos) {
      return std::nullopt;
    }
    repaired = text;
  }
  size_t marks = 0;
  while (repaired->compare(marks, kUtf8Mark.size(), kUtf8Mark) == 0) marks += kUtf8Mark.size();
  repaired->erase(0, marks);
  for (size_t at = 0; (at = next_lone_return(*repaired, at)) != std::string::npos;) {
    (*repaired)[at] = '\n';
  }
  return repaired;
}

std::string read_text_file(const fs::path& path) {
  const std::string text = read_file(path);
  return repair_text(text).value_or(text);
}

void check_whole_text(std::string_view text, const std::string& file) {
  const size_t at = std::min(text.find('\0'), text.find('\xFF'));
  if (at == std::string_view::npos) return;
  v1::Error error = make_error(
      v1::INVALID_SOURCE,
      fmt::format("there is a {} byte at offset {}, where NVRTC would take the text to end",
                  text[at] == '\0' ? "NUL (0x00)" : "0xFF", at));
  error.set_file(valid_utf8(file));
  error.set_line(static_cast<uint32_t>(1 + std::count(text.begin(), text.begin() + at, '\n')));
  add_fix(error, "remove the byte, or save the file as UTF-8");
  throw Refusal(error);
}

}  // namespace kiln
