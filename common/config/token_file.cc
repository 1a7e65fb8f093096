#include "common/config/token_file.h"

#include <span>

#include "common/base/text.h"
#include "common/nvrtc/source_text.h"

namespace kiln {

bool is_valid_token(std::string_view token) {
  return std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; });
}

std::vector<BearerToken> read_token_file(const fs::path& path) {
  const std::string text = replace_all(read_text_file(path), "\t", " ");
  std::vector<BearerToken> tokens;
  for (const std::string_view line : split(text, '\n')) {
    std::vector<std::string_view> words = split(trim(line), ' ');
    words.erase(std::ranges::find_if(words, [](std::string_view word) { return word[0] == '#'; }),
                words.end());
    if (words.empty()) continue;
    std::vector<std::string> roles;
    std::ranges::transform(std::span(words).subspan(1), std::back_inserter(roles), lower);
    const auto is_role = [](const std::string& word) {
      return word == "user" || word == "admin" || word == "writer";
    };
    if (!std::ranges::all_of(roles, is_role) || !is_valid_token(words[0])) {
      throw std::runtime_error(
          fmt::format("{}:{}: expected an ASCII token, then perhaps 'admin' and 'writer'",
                      path.string(), 1 + std::count(text.data(), line.data(), '\n')));
    }
    tokens.push_back({std::string(words[0]), has(roles, "admin"), has(roles, "writer")});
  }
  if (tokens.empty()) throw std::runtime_error(path.string() + " holds no token");
  return tokens;
}

std::string read_password_file(const fs::path& path) {
  const std::string text = read_text_file(path);
  std::vector<std::string_view> lines;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty()) lines.push_back(trim(line));
  }
  if (lines.size() > 1) std::erase_if(lines, [](std::string_view line) { return line[0] == '#'; });
  if (lines.size() <= 1) return join(lines, "");
  throw std::runtime_error(path.string() + " must hold one password, but has several lines");
}

}  // namespace kiln
