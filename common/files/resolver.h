// Resolves symbolic links, "." and ".." in absolute paths. Each folder is resolved once and cached,
// so that a path costs about one system call. Make a new Resolver to see later changes to the file
// system. Not thread-safe.
#pragma once

#include <string_view>
#include <unordered_map>

#include "common/files/file_status.h"

namespace kiln {

struct ResolvedPath {
  // Empty for the root folder. After a component that does not exist, the rest of the path is
  // resolved as text alone.
  std::string path;
  // Why the path cannot be reached, as a value of errno, or 0.
  int error = 0;
  // Up to date, even on a file system that caches attributes.
  FileStatus status;
};

class Resolver {
 public:
  Resolver();

  ResolvedPath resolve(std::string_view path);

 private:
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };

  const ResolvedPath& folder(std::string_view path);
  void inspect(ResolvedPath& resolved);
  void refresh(ResolvedPath& resolved);

  ResolvedPath root_;
  // For each device number, whether its file system may cache attributes.
  std::unordered_map<uint64_t, bool> caches_attributes_;
  std::unordered_map<std::string, ResolvedPath, TextHash, std::equal_to<>> folders_;
};

}  // namespace kiln
