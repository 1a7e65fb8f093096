#include "common/nvrtc/source_text.h"

#include <iconv.h>

#include "common/base/bounded_read.h"
#include "common/base/errors.h"
#include "common/base/text.h"

namespace kiln {
namespace {

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

// Detects UTF-16 and UTF-32 from the zeros in the first character, which is a byte-order mark or
// ASCII. Returns null for UTF-8.
const char* wide_encoding_of(std::string_view text) {
  using namespace std::string_view_literals;
  if (text.size() < 4) return nullptr;
  if (text.substr(2, 2) == "\0\0"sv) return "UTF-32LE";
  if (text.starts_with("\0\0"sv)) return "UTF-32BE";
  if (text.starts_with("\xFF\xFE") || (text[1] == '\0' && text[3] == '\0')) return "UTF-16LE";
  if (text.starts_with("\xFE\xFF") || (text[0] == '\0' && text[2] == '\0')) return "UTF-16BE";
  return nullptr;
}

std::optional<std::string> decode(std::string_view text, const char* encoding) {
  iconv_t converter = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string decoded(text.size() * 2, '\0');
  char* from = const_cast<char*>(text.data());
  char* to = decoded.data();
  size_t unread = text.size();
  size_t room = decoded.size();
  ::iconv(converter, &from, &unread, &to, &room);
  ::iconv_close(converter);
  decoded.resize(decoded.size() - room);
  return unread == 0 ? std::optional(decoded) : std::nullopt;
}

size_t next_lone_return(std::string_view text, size_t from) {
  size_t at = text.find('\r', from);
  while (at != std::string_view::npos && text.substr(at, 2) == "\r\n") at = text.find('\r', at + 2);
  return at;
}

}  // namespace

std::optional<std::string> repair_text(std::string_view text) {
  std::optional<std::string> repaired;
  if (const char* encoding = wide_encoding_of(text)) repaired = decode(text, encoding);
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

std::string read_text_file(const fs::path& path, uint64_t max_bytes) {
  const std::string text = read_file(path, max_bytes);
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
