// Putting Kiln's files on the lists that variables such as LD_PRELOAD hold.
#pragma once

#include "common/base/files.h"

namespace kiln::cli {

// A path to `file` that such a list can hold, if need be a link in `scratch`. Throws
// std::runtime_error if there is no such file or path.
inline std::string listable(const fs::path& file, const fs::path& scratch) {
  if (!fs::exists(file)) throw std::runtime_error("there is no " + file.string());
  // LD_PRELOAD is split at the first two, and the loader expands the third.
  const auto is_plain = [](const fs::path& path) {
    return path.native().find_first_of(" :$") == std::string::npos;
  };
  if (is_plain(file)) return file;
  const fs::path link = scratch / file.filename();
  if (!is_plain(link)) throw std::runtime_error("LD_PRELOAD cannot name " + file.string());
  fs::create_symlink(file, link);
  return link;
}

}  // namespace kiln::cli
