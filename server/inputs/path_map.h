// A compiler is shown made-up folders, so that the same tree hits wherever it is installed. This
// maps the paths that it sees to the files behind them, and back for diagnostics.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/path_text.h"

namespace kiln {

enum class FileOwner { kCaller, kToolchain, kStandIn };

struct Mount {
  std::string seen;
  // Absolute.
  std::string real;
  // As the caller spelt it.
  std::string shown;
  FileOwner owner = FileOwner::kCaller;
  // One of the caller's -I folders.
  bool searched = false;
};

struct PathMap {
  struct Place {
    FileOwner owner;
    std::string path;
  };

  // Null for a path that is the caller's own.
  const Mount* mount_of(std::string_view seen) const;
  Place resolve(std::string_view seen) const;
  // Where the caller's files will be looked for next, if a search finds nothing at `seen`.
  std::vector<std::string> later_in_search(std::string_view seen) const;
  // `text` with the caller's own folders in place of the made-up ones.
  std::string shown(std::string text) const;

  std::vector<Mount> mounts;
  // Where a relative path starts.
  std::string anchor;
};

}  // namespace kiln
