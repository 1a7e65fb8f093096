#include <iomanip>
#include <sstream>

#include "client/traced/invocation.h"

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

}  // namespace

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
