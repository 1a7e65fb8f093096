// Replaces the folders that a command names by placeholders, in keys, manifests, depfiles and
// warnings, so that the same source tree hits wherever it is. A folder that has a placeholder is
// called movable, and a path or a text with placeholders is called portable.
#pragma once

#include <string>
#include <vector>

namespace kiln::traced {

// Returns whether `path` is `folder` or lies under it. Only the spellings are compared.
bool is_within(std::string_view path, std::string_view folder);

// Returns whether compilers, the shell and make all write the path without quoting any of its
// characters, except for spaces.
bool is_plain_path(std::string_view path);

// Returns the folder's path without "." and ".." components, and without a trailing slash.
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

  // Registers a movable folder and returns its placeholder. Returns the path itself if the folder
  // cannot have a placeholder.
  std::string add_movable(std::string_view path);
  // Registers a fixed folder. Paths under it get no placeholder, even inside a movable folder.
  void add_fixed(std::string_view path);

  const std::vector<Folder>& movable() const { return movable_; }
  // Returns the deepest registered folder that contains the path, or null if none does.
  // `movable_owner` considers only the movable folders.
  const Folder* owner(std::string_view path) const;
  const Folder* movable_owner(std::string_view path) const;

  // These replace folders by placeholders, in a path and in a text whose words may be paths.
  std::string portable_path(std::string_view path) const;
  std::string portable_text(std::string_view text, Quoting quoting = Quoting::kNone) const;
  // Replaces placeholders by folders. Throws std::runtime_error for a placeholder that has no
  // folder.
  std::string expand(std::string_view portable, Quoting quoting = Quoting::kNone) const;

 private:
  std::vector<Folder> movable_;
  std::vector<Folder> fixed_;
};

}  // namespace kiln::traced
