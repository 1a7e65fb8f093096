#include "client/traced/invocation.h"

#include "common/base/check.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::traced {
namespace {

// What stands for the argument's value in the key.
std::string key_word_of(const Argument& argument, Folders& folders) {
  const std::string& value = argument.value;
  if (argument.role == Argument::kIncludeFolder) return folders.add_movable(value);
  if (const size_t slash = value.rfind('/');
      argument.role == Argument::kInputFile && slash != std::string::npos)
    return folders.add_movable(value.substr(0, slash)) + value.substr(slash);
  return argument.role == Argument::kDepfileName ? "" : value;
}

}  // namespace

std::string option_name(const Argument& argument) {
  const std::string_view word = argument.flag;
  std::string start(word.substr(0, 2));
  if (start == "-D" || start == "-U")
    return start.append(
        leading_identifier(word == start ? std::string_view(argument.value) : word.substr(2)));
  if (start == "-O" || start == "-L" || start == "-l") return start;
  const auto ends_name = [](char c) { return c != '-' && (is_digit(c) || !is_identifier_char(c)); };
  return {word.begin(), std::ranges::find_if(word, ends_name)};
}

void Invocation::parse() {
  static_cast<CommandLine&>(*this) = tool->parse(words);
  folders = {};
  key_words.clear();
  for (const Argument& argument : arguments) {
    KILN_CHECK(argument.word < words.size() && words[argument.word].ends_with(argument.value));
    if (argument.role == Argument::kNotKeyed) continue;
    key_words.push_back(argument.flag);
    if (argument.has_value) key_words.push_back(key_word_of(argument, folders));
  }
}

void Invocation::check_command() const {
  if (!refusal.empty()) throw std::runtime_error(refusal);
  std::error_code absent;
  for (const std::string& path : {source, output, depfile}) {
    const fs::file_status status = fs::status(absolute(path), absent);
    const bool is_descriptor = path == "-" || path.starts_with("/proc/") ||
                               path.starts_with("/dev/std") || path.starts_with("/dev/fd/");
    if (is_descriptor || (!path.empty() && fs::exists(status) && !fs::is_regular_file(status)))
      throw std::runtime_error(path + " is not a regular file");
  }
  if (fs::equivalent(absolute(source), absolute(output), absent))
    throw std::runtime_error("its output is its source");
}

std::string Invocation::variable(const std::string& name) const {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

Words Invocation::search_path() const {
  // An empty entry is the working directory.
  const std::string spelt_out = replace_all(":" + variable("PATH") + ":", "::", ":.:");
  const std::vector<std::string_view> entries = split(spelt_out, ':');
  return {entries.begin(), entries.end()};
}

Words Invocation::preloaded() const {
  Words libraries;
  const std::string list = replace_all(variable("LD_PRELOAD"), " ", ":");
  for (const std::string_view library : split(list, ':')) {
    if (!base_name(library).starts_with("libkiln_")) libraries.emplace_back(library);
  }
  return libraries;
}

std::string Invocation::absolute(std::string_view path) const {
  return absolute_in(working_directory, path);
}

bool Invocation::is_generated_folder(std::string_view folder) const {
  return !generated_folders.empty() && generated_folders.contains(normal_folder(absolute(folder)));
}

}  // namespace kiln::traced
