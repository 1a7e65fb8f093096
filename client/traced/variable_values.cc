#include "client/traced/variable_values.h"

#include <absl/strings/str_split.h>

#include "common/base/text.h"

namespace kiln::traced {
namespace {

// A reference is this character, the variable, this character, a position, and this character.
constexpr char kReferenceMark = '\x04';
// A shorter word, such as "1" or "/usr", is no secret, and would be found all over.
constexpr size_t kMinWordBytes = 5;

// The folders in a list such as "/a:/b/", or in options such as "-I/a --include-path=/b".
Words words_in_value(const std::string& value) {
  Words words = absl::StrSplit(value, absl::ByAnyChar(": \t=,'\""), absl::SkipEmpty());
  for (std::string& word : words) {
    if (word.starts_with('-')) word.erase(0, 2);
    word.erase(word.find_last_not_of('/') + 1);
  }
  return words;
}

bool is_variable(std::string_view dependency) {
  return dependency.starts_with(static_cast<char>(Aspect::kVariable));
}

}  // namespace

VariableValues::VariableValues(const Invocation& invocation, const States& known,
                               const Dependencies& fresh) {
  const auto add = [&](const std::string& dependency) {
    if (!is_variable(dependency)) return;
    const Words words = words_in_value(invocation.variable(dependency.substr(1)));
    for (size_t i = 0; i < words.size(); ++i) {
      if (words[i].size() >= kMinWordBytes) words_.push_back({words[i], dependency.substr(1), i});
    }
  };
  for (const auto& [dependency, state] : known) add(dependency);
  std::ranges::for_each(fresh, add);
  std::ranges::stable_sort(words_, std::greater(),
                           [](const Word& word) { return word.text.size(); });
}

std::string VariableValues::replace_words(
    std::string_view text, const std::function<std::string(const Word&)>& reference) const {
  std::string replaced;
  while (!text.empty()) {
    const auto found =
        std::ranges::find_if(words_, [&](const Word& word) { return text.starts_with(word.text); });
    replaced += found == words_.end() ? std::string(1, text[0]) : reference(*found);
    text.remove_prefix(found == words_.end() ? 1 : found->text.size());
  }
  return replaced;
}

std::string VariableValues::hide_in_dependency(const std::string& dependency) const {
  if (dependency.find(kReferenceMark) != std::string::npos)
    throw std::runtime_error("a path has a control character");
  if (is_variable(dependency)) return dependency;
  return dependency[0] + replace_words(dependency.substr(1), [](const Word& word) {
           return fmt::format("{0}{1}{0}{2}{0}", kReferenceMark, word.variable, word.position);
         });
}

std::string VariableValues::hide_in_text(std::string_view text) const {
  return replace_words(text, [](const Word& word) { return "$" + word.variable; });
}

std::string reveal_values(std::string_view dependency, const Invocation& invocation) {
  if (dependency.find(kReferenceMark) == std::string_view::npos) return std::string(dependency);
  const Words parts = absl::StrSplit(std::string(dependency), kReferenceMark);
  std::string revealed = parts[0];
  for (size_t at = 1; at + 2 < parts.size(); at += 3) {
    const Words words = words_in_value(invocation.variable(parts[at]));
    const uint64_t position = parse_unsigned(parts[at + 1]).value_or(UINT64_MAX);
    const bool has_word = position < words.size() && !words[position].empty();
    revealed += (has_word ? words[position] : std::string(1, kReferenceMark)) + parts[at + 2];
  }
  return revealed;
}

}  // namespace kiln::traced
