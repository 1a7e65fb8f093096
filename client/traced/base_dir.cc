#include "client/traced/invocation.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::traced {
namespace {

// Returns the prefix that the compiler puts before the name of a file found through this argument.
std::string prefix_from(const std::string& path, bool is_folder) {
  if (!is_folder) return before_base_name(path);
  return path.ends_with('/') ? path : path + "/";
}

std::string with_given_prefix(std::string_view path, const Invocation& invocation) {
  if (path.starts_with('/')) return std::string(path);
  // In reverse order, a longer prefix comes before the shorter prefixes that it starts with.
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
  for (const Argument& argument : invocation.arguments) {
    const std::string& given = argument.value;
    const bool is_folder = argument.role == Argument::kIncludeFolder;
    if (!(is_folder || argument.role == Argument::kInputFile) || !is_plain_path(given)) continue;
    std::string path = paths.relative(given, directory);
    invocation.hides_location |= path != given;
    if (path != given && (path.starts_with('-') || path.starts_with('@'))) path.insert(0, "./");
    const std::string prefix = prefix_from(path, is_folder);
    invocation.given_prefixes.try_emplace(prefix, prefix_from(given, is_folder));
    // GCC calls a pre-include in the working directory "./name".
    if (prefix.empty() && path != given)
      invocation.given_prefixes.try_emplace("./", prefix_from(given, is_folder));
    std::string& word = invocation.words[argument.word];
    word.replace(word.size() - given.size(), given.size(), path);
  }
  invocation.parse();
}

std::string with_given_paths(std::string_view depfile, const Invocation& invocation) {
  if (!invocation.hides_location) return std::string(depfile);
  std::string restored;
  for (bool is_target = true; !depfile.empty();) {
    // A word ends at white space, unless that is a space after a backslash.
    size_t end = 0;
    while (end < depfile.size() && !contains(" \t\n", depfile.substr(end, 1)))
      end += depfile.substr(end).starts_with("\\ ") ? 2 : 1;
    const std::string_view word = depfile.substr(0, std::max<size_t>(end, 1));
    const bool is_path = !is_target && end > 0 && word != "\\" && word != ":";
    restored += is_path ? with_given_prefix(word, invocation) : word;
    is_target = is_target && !word.ends_with(':');
    depfile.remove_prefix(word.size());
  }
  return restored;
}

}  // namespace kiln::traced
