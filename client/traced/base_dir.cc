#include "client/traced/base_dir.h"

#include <iomanip>
#include <sstream>

#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::nvcc {
namespace {

// The words of an options file that names include folders and nothing else, as CMake writes one.
std::optional<std::vector<std::string>> include_options_in(const std::string& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || ::access(path.c_str(), R_OK) != 0) return std::nullopt;
  std::istringstream text(read_file(path));
  std::vector<std::string> words;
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

void inline_include_options(Invocation& invocation) {
  std::vector<std::string> all;
  for (const std::string& word : invocation.arguments) {
    const bool is_options_file =
        !all.empty() && (all.back() == "--options-file" || all.back() == "-optf");
    if (auto words =
            is_options_file ? include_options_in(invocation.absolute(word)) : std::nullopt) {
      all.pop_back();
      all.insert(all.end(), words->begin(), words->end());
    } else {
      all.push_back(word);
    }
  }
  invocation.arguments = std::move(all);
}

// What the compiler puts before the name of a file that it finds through this argument.
std::string prefix_from(const std::string& path, bool is_folder) {
  if (!is_folder) return before_base_name(path);
  return path.ends_with('/') ? path : path + "/";
}

std::string with_given_prefix(std::string_view path, const Invocation& invocation) {
  if (path.empty() || path.starts_with('/')) return std::string(path);
  // In reverse order, a longer prefix comes before the shorter ones that it starts with.
  const auto& prefixes = invocation.given_prefixes;
  const auto found = std::find_if(prefixes.rbegin(), prefixes.rend(), [&](const auto& each) {
    return consume(path, replace_all(each.first, " ", "\\ "));
  });
  const std::string given = found == prefixes.rend() ? "" : found->second;
  return replace_all(given, " ", "\\ ").append(path);
}

}  // namespace

void apply_base_dir(const cli::ProgramPaths& paths, Invocation& invocation) {
  std::error_code missing;
  if (paths.real_base_dir().empty()) return;
  const fs::path directory = fs::canonical(invocation.working_directory, missing);
  if (missing) return;
  invocation.hides_location = paths.relative(directory, directory) == ".";
  inline_include_options(invocation);
  rewrite_input_paths(invocation.arguments, [&](const std::string& given, bool is_folder) {
    if (!is_plain_path(given)) return given;
    std::string path = paths.relative(given, directory);
    invocation.hides_location |= path != given;
    if (path != given && (path.starts_with('-') || path.starts_with('@'))) path.insert(0, "./");
    const std::string prefix = prefix_from(path, is_folder);
    invocation.given_prefixes.try_emplace(prefix, prefix_from(given, is_folder));
    // GCC calls a pre-include in the working directory "./name".
    if (prefix.empty() && path != given)
      invocation.given_prefixes.try_emplace("./", prefix_from(given, is_folder));
    return path;
  });
}

std::string with_given_paths(std::string_view depfile, const Invocation& invocation) {
  constexpr std::string_view kAfterTarget = " : ";
  const size_t colon = depfile.find(kAfterTarget);
  if (!invocation.hides_location || colon == std::string_view::npos) return std::string(depfile);
  std::string restored(depfile.substr(0, colon + kAfterTarget.size()));
  depfile.remove_prefix(restored.size());
  // nvcc writes one path on each line.
  while (true) {
    const size_t start = depfile.find_first_not_of(" \t\n");
    restored.append(depfile.substr(0, start));
    if (start == std::string_view::npos) return restored;
    const size_t end = std::min(depfile.find('\n', start), depfile.size());
    restored += with_given_prefix(depfile.substr(start, end - start), invocation);
    depfile.remove_prefix(end);
  }
}

}  // namespace kiln::nvcc
