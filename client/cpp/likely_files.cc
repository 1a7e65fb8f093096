#include "client/cpp/likely_files.h"

#include "common/base/path_text.h"

namespace kiln {
namespace {

// With its slash. Empty unless the name is absolute.
std::string source_folder_of(const v1::Program& program) {
  return program.name().starts_with('/') ? absolute_in(folder_of(program.name()), "") : "";
}

std::string key_of(const v1::Program& program) {
  std::string key;
  for (const std::string& option : program.options()) key += option.starts_with("-D") ? "" : option;
  return key;
}

}  // namespace

std::optional<v1::FileQuery> LikelyFiles::find(const v1::Program& program) {
  const std::lock_guard lock(mutex_);
  const Earlier* earlier = queries_.find(key_of(program));
  if (earlier == nullptr) return std::nullopt;
  // What was looked for beside that source will be looked for beside this one.
  v1::FileQuery query = earlier->query;
  const std::string& before = earlier->source_folder;
  const std::string folder = source_folder_of(program);
  if (folder == before || folder.empty() || before.empty()) return query;
  for (std::string& path : *query.mutable_paths()) {
    if (path.starts_with(before)) path.replace(0, before.size(), folder);
  }
  return query;
}

void LikelyFiles::confirm(const v1::Program& program) {
  const std::lock_guard lock(mutex_);
  if (Earlier* earlier = queries_.find(key_of(program))) earlier->too_few_in_a_row = 0;
}

void LikelyFiles::remember(const v1::Program& program, v1::FileQuery asked) {
  constexpr int kPatience = 3;
  if (asked.paths().empty()) return;
  const std::lock_guard lock(mutex_);
  // A stray program with far more headers must not slow all the others.
  Earlier* earlier = queries_.find(key_of(program));
  if (earlier != nullptr && asked.paths_size() > earlier->query.paths_size() * 5 / 4 + 8 &&
      ++earlier->too_few_in_a_row < kPatience) {
    return;
  }
  const uint64_t bytes = asked.ByteSizeLong();
  queries_.put(key_of(program), {std::move(asked), source_folder_of(program)}, bytes);
}

}  // namespace kiln
