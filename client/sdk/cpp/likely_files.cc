#include "client/sdk/cpp/likely_files.h"

#include "common/base/path_text.h"

namespace kiln {
namespace {

// Returns the source's folder with a final slash, or "" unless the source's name is absolute.
std::string source_folder_of(const v1::Program& program) {
  return program.name().starts_with('/') ? absolute_in(folder_of(program.name()), "") : "";
}

std::string options_without_defines(const v1::Program& program) {
  std::string options;
  for (const std::string& option : program.options())
    options += option.starts_with("-D") ? "" : option;
  return options;
}

// The result is never empty, so that a key with these lines differs from a key without them.
std::string include_lines(const v1::Program& program) {
  const std::string& source = program.has_source() ? program.source() : program.source_data();
  std::string lines = "\n";
  for (size_t at = 0; (at = source.find("#include", at)) != std::string::npos;) {
    const size_t end = source.find('\n', at);
    lines.append(source, at, end - at);
    at = end;
  }
  return lines;
}

}  // namespace

std::optional<v1::OfferedFiles> LikelyFiles::find(const v1::Program& program) {
  const std::string options = options_without_defines(program);
  const MutexLock lock(mutex_);
  const Offer* earlier = offers_.find(options + include_lines(program));
  if (earlier == nullptr) earlier = offers_.find(options);
  if (earlier == nullptr) return std::nullopt;
  // Files that were looked for beside the earlier source will be looked for beside this source.
  v1::OfferedFiles files = earlier->files;
  const std::string& before = earlier->source_folder;
  const std::string folder = source_folder_of(program);
  if (folder == before || folder.empty() || before.empty()) return files;
  for (std::string& path : *files.mutable_query()->mutable_paths()) {
    if (path.starts_with(before)) path.replace(0, before.size(), folder);
  }
  return files;
}

void LikelyFiles::remember(const v1::Program& program, const v1::OfferedFiles& files) {
  const int count = files.query().paths_size();
  if (count == 0) return;
  const std::string options = options_without_defines(program);
  const std::string exact = options + include_lines(program);
  const Offer now{files, source_folder_of(program)};
  const uint64_t bytes = files.ByteSizeLong() + exact.size();
  const MutexLock lock(mutex_);
  offers_.put(exact, now, bytes);
  const Offer* fewest = offers_.find(options);
  if (fewest == nullptr || count <= fewest->files.query().paths_size())
    offers_.put(options, now, bytes);
}

}  // namespace kiln
