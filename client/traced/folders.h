// The folders that an nvcc command names. Keys, manifests, depfiles and warnings hold a placeholder
// for each, so that the same tree hits wherever it is.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::nvcc {

// Whether `path` is `folder` or lies under it, as they are spelt.
bool is_within(std::string_view path, std::string_view folder);

// Whether nvcc, the shell, GCC and make all spell the path as it is, spaces aside.
bool is_plain_path(std::string_view path);

// Without dots, and without a slash at the end.
std::string normal_folder(std::string_view folder);

class Folders {
 public:
  struct Folder {
    std::string path;
    // Empty for one that stays as it is spelt.
    std::string placeholder;
  };
  enum class Quoting { kNone, kMake };

  // Returns what stands for it in the key.
  std::string add_movable(std::string_view path);
  // What lies under this one stays as it is, even inside a movable one.
  void add_fixed(std::string_view path);

  const std::vector<Folder>& movable() const { return movable_; }
  // The deepest folder that holds the path, or null.
  const Folder* owner(std::string_view path) const;
  const Folder* movable_owner(std::string_view path) const;

  std::string portable_path(std::string_view path) const;
  // For text in which paths stand as words.
  std::string portable_text(std::string_view text, Quoting quoting) const;
  std::string expand(std::string_view portable, Quoting quoting = Quoting::kNone) const;

 private:
  std::vector<Folder> movable_;
  std::vector<Folder> fixed_;
};

}  // namespace kiln::nvcc
