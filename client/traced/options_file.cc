#include <iomanip>
#include <sstream>
#include <utility>

#include "client/traced/invocation.h"
#include "common/base/text.h"

namespace kiln::traced {
namespace {

// The words of an options file that names include folders and nothing else, as CMake writes one.
std::optional<Words> include_options_in(const std::string& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || ::access(path.c_str(), R_OK) != 0) return std::nullopt;
  std::istringstream text(read_file(path));
  Words words;
  for (char first = 0; text >> first;) {
    std::string flag(1, first);
    while (flag != "-I" && flag != "-isystem" && text.get(first)) flag += first;
    if (text.peek() == '=') text.get();
    std::string folder;
    // No character is an escape, since only plain paths pass.
    if (!(text >> std::quoted(folder, '"', '\0')) || !is_plain_path(folder)) return std::nullopt;
    words.insert(words.end(), {flag, folder});
  }
  return words;
}

// Splits a response file as GCC and clang do.
Words words_in_response_file(std::string_view text) {
  Words words;
  std::optional<std::string> word;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (quote == 0 && contains(" \t\r\n", {&c, 1})) {
      if (word) words.push_back(*std::exchange(word, std::nullopt));
      continue;
    }
    if (!word) word.emplace();
    if (c == '\\' && at + 1 < text.size()) {
      *word += text[++at];
    } else if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      *word += c;
    }
  }
  if (word) words.push_back(*word);
  return words;
}

}  // namespace

void expand_response_files(Invocation& invocation) {
  // The words must fit on a command line, and a file may name itself.
  constexpr uintmax_t kMaxBytes = uintmax_t{100} << 10U;
  uintmax_t bytes = 0;
  Words& words = invocation.words;
  for (auto word = words.begin(); word != words.end();) {
    const std::string path = word->starts_with('@') ? invocation.absolute(word->substr(1)) : "";
    std::error_code absent;
    if (!fs::is_regular_file(path, absent) || ::access(path.c_str(), R_OK) != 0 ||
        (bytes += fs::file_size(path, absent)) > kMaxBytes) {
      ++word;
      continue;
    }
    const std::string text = read_file(path);
    // The two compilers differ over a byte order mark and over an empty word.
    const Words inner = words_in_response_file(text);
    if (text.starts_with('\xef') || text.starts_with('\xff') || has(inner, "")) {
      ++word;
      continue;
    }
    word = words.insert(words.erase(word), inner.begin(), inner.end());
  }
  if (bytes > 0) invocation.parse();
}

void inline_include_options(Invocation& invocation) {
  Words& words = invocation.words;
  // From the end, so that the earlier arguments keep their indexes.
  for (auto each = invocation.arguments.size(); each-- > 0;) {
    const Argument& argument = invocation.arguments[each];
    if (argument.role != Argument::kOptionsFile || words[argument.word] != argument.value) continue;
    const auto flag = words.begin() + static_cast<ptrdiff_t>(argument.word) - 1;
    if (const auto options = include_options_in(invocation.absolute(argument.value)))
      words.insert(words.erase(flag, flag + 2), options->begin(), options->end());
  }
  invocation.parse();
}

}  // namespace kiln::traced
