// The compiler is given made-up folder names, so that a source tree hits the cache wherever it is
// installed. PathMap maps the paths that the compiler sees to the real files, and maps them back to
// the caller's spelling for diagnostics.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/path_text.h"

namespace kiln {

enum class FileOwner { kCaller, kToolchain, kStandIn };

struct Mount {
  // The folder's path as the compiler sees it.
  std::string seen;
  // The folder's real, absolute path.
  std::string real;
  // The folder's path as the caller spelt it, for diagnostics.
  std::string shown;
  FileOwner owner = FileOwner::kCaller;
  // True for one of the caller's -I folders.
  bool searched = false;
};

struct PathMap {
  struct Place {
    FileOwner owner;
    std::string path;
  };

  // Returns the mount that contains `seen`, or null if `seen` is a path on the caller's disk that
  // needs no mapping.
  const Mount* mount_of(std::string_view seen) const;
  Place resolve(std::string_view seen) const;
  // Returns the real paths that the include search will try in the caller's later -I folders, if it
  // finds nothing at `seen`.
  std::vector<std::string> later_in_search(std::string_view seen) const;
  // Returns `text` with the caller's own folders in place of the made-up ones.
  std::string shown(std::string text) const;

  std::vector<Mount> mounts;
  // The folder against which relative paths are resolved.
  std::string anchor;
};

}  // namespace kiln
