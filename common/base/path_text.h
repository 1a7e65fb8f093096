// Paths as text, with no look at the file system.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace kiln {

// The working directory of a caller that gave none, or of a compile whose output must not depend on
// one. No file is under it.
constexpr const char* kNowhere = "/kiln/nowhere";

// Joins without resolving "..", which only the file system can do where there are links.
inline std::string absolute_in(std::string_view folder, std::string_view path) {
  if (path.starts_with('/')) return std::string(path);
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(path);
}

// "a/b" for "a/b/c", "/" for "/c", and "" for "c".
inline std::string_view folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "" : path.substr(0, std::max<size_t>(slash, 1));
}

inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// "a/b/" for "a/b/c", and "" for "c".
inline std::string before_base_name(std::string_view path) {
  return std::string(path.substr(0, path.rfind('/') + 1));
}

}  // namespace kiln
