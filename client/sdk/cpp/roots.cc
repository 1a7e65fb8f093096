#include "client/sdk/cpp/roots.h"

#include "common/base/text.h"
#include "common/config/per_user.h"
#include "common/nvrtc/options.h"

namespace kiln {
namespace {

std::vector<Option> options_of(const v1::Program& program) {
  return parse_options({program.options().begin(), program.options().end()});
}

bool names_folder(const Option& option) {
  return option.is(OptionRole::kIncludePath) || option.is(OptionRole::kSystemInclude);
}

bool names_file(const Option& option, const v1::Program& program) {
  return option.is(OptionRole::kPreInclude) &&
         std::ranges::find(program.headers(), option.value, &v1::Header::name) ==
             program.headers().end();
}

bool names_path(const Option& option, const v1::Program& program) {
  return names_folder(option) || names_file(option, program);
}

bool path_exists(const fs::path& path) { return ::access(path.c_str(), F_OK) == 0; }

void add_source_roots(const fs::path& folder, std::vector<fs::path>& roots) {
  roots.push_back(folder);
  std::error_code missing;
  for (fs::path above = fs::canonical(folder, missing); above.has_relative_path();
       above = above.parent_path()) {
    if (!path_exists(above / ".git") && !path_exists(above / ".hg")) continue;
    roots.push_back(above);
    return;
  }
}

// nvcc reads "-Ia,b" as two folders, and NVRTC as one, so the disk decides.
void split_lists_of_paths(v1::Program& program) {
  const std::vector<Option> options = options_of(program);
  program.clear_options();
  for (const Option& option : options) {
    const bool is_list = names_path(option, program) && contains(option.value, ",") &&
                         !path_exists(fs::path(program.working_directory()) / option.value);
    if (!is_list) {
      program.mutable_options()->Add(option.arguments.begin(), option.arguments.end());
      continue;
    }
    for (const std::string_view path : split(option.value, ','))
      program.add_options(fmt::format("{}={}", option.spec->name(), path));
  }
}

fs::path digest_store() {
  try {
    return runtime_folder() / "digests-2";
  } catch (const std::runtime_error&) {
    return {};
  }
}

}  // namespace

bool uses_files(const v1::Program& program) {
  const auto on_disk = [&](const Option& option) { return names_path(option, program); };
  return !program.working_directory().empty() || program.name().starts_with('/') ||
         (!program.options().empty() && std::ranges::any_of(options_of(program), on_disk));
}

bool needs_working_directory(const v1::Program& program) {
  return std::ranges::any_of(options_of(program), [&](const Option& option) {
    return names_path(option, program) && !option.value.starts_with('/');
  });
}

void anchor_program(v1::Program& program, bool strict, std::vector<fs::path>& roots) {
  if (!strict) split_lists_of_paths(program);
  const std::vector<Option> options = options_of(program);
  if (program.working_directory().empty() && needs_working_directory(program)) {
    program.set_working_directory(valid_utf8(fs::current_path().native()));
  }
  const fs::path start = program.working_directory();
  if (const fs::path source = start / program.name(); source.is_absolute())
    add_source_roots(source.parent_path(), roots);

  int position = 0;
  for (const Option& option : options) {
    position += static_cast<int>(option.arguments.size());
    if (option.value.empty()) continue;
    const fs::path path = start / option.value;
    if (names_folder(option)) roots.push_back(path);
    if (!names_file(option, program)) continue;
    if (strict && !option.value.starts_with('/')) roots.push_back(start);
    if (!path_exists(path) && !option.value.starts_with('/')) continue;
    roots.push_back(path.parent_path());
    // A relative path would be looked for beside the source, and not in the working directory.
    std::string& argument = *program.mutable_options(position - 1);
    if (!strict)
      argument.replace(argument.size() - option.value.size(), option.value.size(), path.native());
  }
}

DigestCache& user_digests() {
  static auto* const digests = new DigestCache(digest_store());
  return *digests;
}

}  // namespace kiln
