#include "client/tools/nvrtc/paths.h"

#include "common/base/path_text.h"
#include "common/base/text.h"
#include "common/nvrtc/options.h"

namespace kiln::cli {

void rewrite_paths(NvrtcCall& call,
                   const std::function<std::string(const std::string&, bool is_folder)>& rewrite) {
  call.name = rewrite(call.name, false);
  size_t arguments = 0;
  for (const Option& option : parse_options(call.options)) {
    arguments += option.arguments.size();
    const bool is_folder = option.is(OptionRole::kIncludePath);
    if (!is_folder && !option.is(OptionRole::kPreInclude)) continue;
    std::string& last = call.options.at(arguments - 1);
    last.replace(last.size() - option.value.size(), option.value.size(),
                 rewrite(option.value, is_folder));
  }
}

bool make_paths_relative(NvrtcCall& call, const ProgramPaths& paths) {
  bool is_under = paths.is_under_base_dir(call.working_directory);
  rewrite_paths(call, [&](const std::string& path, bool is_folder) {
    // NVRTC finds an in-memory header by its exact name.
    if (!is_folder && has(call.header_names, path)) return path;
    std::string relative = paths.relative(path, call.working_directory);
    is_under = is_under || relative != path;
    return relative;
  });
  return is_under;
}

std::vector<std::string> generated_folders_of(const NvrtcCall& call, const ProgramPaths& paths) {
  std::vector<std::string> generated;
  const auto consider = [&](const std::string& folder, const std::string& file) {
    const bool is_new = paths.is_generated(folder) || (!file.empty() && paths.is_generated(file));
    if (is_new && !has(generated, folder)) generated.push_back(require_utf8(folder));
  };
  consider(call.working_directory, "");
  NvrtcCall names{.name = call.name, .options = call.options};
  rewrite_paths(names, [&](const std::string& path, bool is_folder) {
    const std::string whole = absolute_in(call.working_directory, path);
    if (is_folder) {
      consider(whole, "");
    } else if (contains(path, "/")) {
      consider(absolute_in(call.working_directory, folder_of(path)), whole);
    }
    return path;
  });
  return generated;
}

}  // namespace kiln::cli
