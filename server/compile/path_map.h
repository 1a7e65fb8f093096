// NVRTC is shown made-up folders, so that the same tree hits wherever it is installed. This maps
// the paths that it sees to the files behind them, and back for diagnostics.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln {

enum class FileOwner { kCaller, kToolchain, kStandIn };

// Stands for the working directory of a caller that gave none. No file is under it.
constexpr std::string_view kNowhere = "/kiln/nowhere";

struct Mount {
  std::string seen;
  // Absolute.
  std::string real;
  // As the caller spelt it.
  std::string shown;
  FileOwner owner = FileOwner::kCaller;
};

struct PathMap {
  struct Place {
    FileOwner owner;
    std::string path;
  };

  Place resolve(std::string_view seen) const;
  // `text` with the caller's own folders in place of the made-up ones.
  std::string shown(std::string text) const;

  std::vector<Mount> mounts;
  // Where a relative path starts.
  std::string anchor;
};

// Joins without resolving "..", which only the file system can do where there are links.
std::string absolute_in(std::string_view folder, std::string_view path);

// "a/b" for "a/b/c", "/" for "/c", and "" for "c".
std::string_view folder_of(std::string_view path);
std::string_view base_name(std::string_view path);

}  // namespace kiln
