#include "common/launch/target.h"

#include <array>

#include "common/base/text.h"

namespace kiln {

std::string Target::name() const {
  std::string text = "sm_" + std::to_string(sm);
  if (suffix != 0) text += suffix;
  return text;
}

std::string Target::option_value() const {
  return is_virtual ? "compute" + name().substr(2) : name();
}

bool Target::suffix_exists() const {
  return suffix == 0 || (suffix == 'a' && sm >= 90) || (suffix == 'f' && sm >= 100);
}

std::optional<Target> parse_target(std::string_view text) {
  const std::string lowered = lower(trim(text));
  std::string_view rest = lowered;
  Target target;
  target.is_virtual = consume(rest, "compute");
  if (target.is_virtual || consume(rest, "sm")) consume(rest, "_") || consume(rest, "-");
  if (rest.ends_with('a') || rest.ends_with('f')) {
    target.suffix = rest.back();
    rest.remove_suffix(1);
  }
  std::string digits(rest);
  if (digits.size() >= 3 && digits[digits.size() - 2] == '.') digits.erase(digits.size() - 2, 1);
  const std::optional<uint64_t> sm = parse_unsigned(digits);
  if (!sm || *sm < 10 || *sm > 999) return std::nullopt;
  target.sm = static_cast<uint32_t>(*sm);
  return target;
}

std::vector<std::string> split_targets(std::string_view text) {
  std::vector<std::string> names;
  std::string separated(text);
  std::ranges::replace_if(
      separated, [](char c) { return c == ',' || c == '\n' || c == '\r'; }, ';');
  for (const std::string_view piece : split(separated, ';')) {
    const size_t before = names.size();
    for (const std::string_view word : split(trim(piece), ' ')) {
      const std::string lowered = lower(word);
      const size_t end = std::min(
          {lowered.find("+ptx"), lowered.find("-real"), lowered.find("-virtual"), word.size()});
      const std::string suffix = lowered.substr(end);
      std::optional<Target> target = parse_target(word.substr(0, end));
      if (!target || !has(std::array{"", "+ptx", "-real", "-virtual"}, suffix)) {
        names.resize(before);
        names.emplace_back(trim(piece));
        break;
      }
      if (suffix != "-virtual") names.emplace_back(word.substr(0, end));
      target->is_virtual = true;
      if (suffix == "-virtual" || suffix == "+ptx") names.push_back(target->option_value());
    }
  }
  // Keep blank text as a name, so that it is refused and not taken for the default target.
  if (names.empty()) names.emplace_back(text);
  return names;
}

Target most_specific_target(uint32_t sm) { return {.sm = sm, .suffix = sm >= 90 ? 'a' : '\0'}; }

uint32_t parse_cuda_version(std::string_view text) {
  const std::vector<std::string_view> numbers = split(text, '.');
  if (numbers.size() < 2) return 0;
  return static_cast<uint32_t>(parse_unsigned(numbers[0]).value_or(0) * 1000 +
                               parse_unsigned(numbers[1]).value_or(0) * 10);
}

std::string compute_capability(uint32_t sm) {
  return std::to_string(sm / 10) + "." + std::to_string(sm % 10);
}

}  // namespace kiln
