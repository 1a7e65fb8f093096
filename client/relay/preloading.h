// Helps to add Kiln's files to path lists such as LD_PRELOAD.
#pragma once

#include "common/base/files.h"

namespace kiln::cli {

// Returns a path to `file` that such a list can hold. If the file's own path has a space, a colon
// or a dollar sign, the result is a new link in `scratch`. Throws std::runtime_error if the file
// does not exist, or if the link's path has such a character too.
inline std::string listable(const fs::path& file, const fs::path& scratch) {
  if (!fs::exists(file)) throw std::runtime_error("there is no " + file.string());
  // LD_PRELOAD is split at spaces and colons, and the loader expands "$".
  const auto is_plain = [](const fs::path& path) {
    return path.native().find_first_of(" :$") == std::string::npos;
  };
  if (is_plain(file)) return file;
  const fs::path link = scratch / file.filename();
  if (!is_plain(link))
    throw std::runtime_error("LD_PRELOAD cannot name " + file.string() +
                             ", since its path has a space, ':' or '$'");
  fs::create_symlink(file, link);
  return link;
}

}  // namespace kiln::cli
