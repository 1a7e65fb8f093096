// The folders that a command names. Keys, manifests, depfiles and warnings hold a placeholder for
// each, so that the same tree hits wherever it is.
#pragma once

#include <string>
#include <vector>

namespace kiln::traced {

// Whether `path` is `folder` or lies under it, as they are spelt.
bool is_within(std::string_view path, std::string_view folder);

// Whether compilers, the shell and make all spell the path as it is, spaces aside.
bool is_plain_path(std::string_view path);

// The folder's path without dots, and without a slash at the end.
std::string normal_folder(std::string_view folder);

class Folders {
 public:
  struct Folder {
    std::string path;
    // Empty for a fixed folder, which stays as it is spelt.
    std::string placeholder;
  };
  enum class Quoting { kNone, kMake };

  static bool has_placeholder(std::string_view portable_path);

  // Returns the folder's placeholder, or the path itself if the folder cannot have one.
  std::string add_movable(std::string_view path);
  // Paths under this folder stay as they are, even inside a movable folder.
  void add_fixed(std::string_view path);

  const std::vector<Folder>& movable() const { return movable_; }
  // The deepest folder that holds the path, or null.
  const Folder* owner(std::string_view path) const;
  const Folder* movable_owner(std::string_view path) const;

  // These put placeholders into a path, and into text in which paths stand as words.
  std::string portable_path(std::string_view path) const;
  std::string portable_text(std::string_view text, Quoting quoting = Quoting::kNone) const;
  // The reverse. Throws std::runtime_error for a placeholder that has no folder.
  std::string expand(std::string_view portable, Quoting quoting = Quoting::kNone) const;

 private:
  std::vector<Folder> movable_;
  std::vector<Folder> fixed_;
};

}  // namespace kiln::traced
