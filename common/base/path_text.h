// String operations on paths. None of them accesses the file system.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace kiln {

// A placeholder working directory, used when a caller gave none, or when a compile's output must
// not depend on the working directory. No file exists under it.
constexpr const char* kNowhere = "/kiln/nowhere";

// Returns `path` if it is absolute, and otherwise appends it to `folder`. ".." is kept, because
// only the file system can resolve it correctly where there are symbolic links.
inline std::string absolute_in(std::string_view folder, std::string_view path) {
  if (path.starts_with('/')) return std::string(path);
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(path);
}

// Returns "a/b" for "a/b/c", "/" for "/c", and "" for "c".
inline std::string_view folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "" : path.substr(0, std::max<size_t>(slash, 1));
}

inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// Returns "a/b/" for "a/b/c", and "" for "c".
inline std::string before_base_name(std::string_view path) {
  return std::string(path.substr(0, path.rfind('/') + 1));
}

}  // namespace kiln
