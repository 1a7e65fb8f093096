// Decides how a program's paths appear in keys. A hit must have the program's own file names, so a
// path that reaches a compiler's output is part of the key. There are two exceptions: paths under
// --base-dir are made relative, and paths of generated files are left out. Thread-safe.
#pragma once

#include "common/base/files.h"
#include "common/base/text.h"

namespace kiln::cli {

class ProgramPaths {
 public:
  // `base_dir` is --base-dir, or empty.
  explicit ProgramPaths(const fs::path& base_dir);

  // Makes an absolute path under --base-dir relative to the compile's `working_directory`, which
  // must have no symbolic links in it. Returns any other path unchanged.
  std::string relative(const std::string& path, const fs::path& working_directory) const;

  // --base-dir with its links resolved, or an empty path.
  const fs::path& real_base_dir() const { return real_base_dir_; }
  // Whether a path with no links in it is --base-dir, or lies under it.
  bool is_under_base_dir(const fs::path& real_path) const;

  // Whether the program made this file or folder during this run, directly in a temporary folder,
  // as mkdtemp does. No user knows such a path, so it is left out of keys. What lies deeper than
  // the files of such a folder may be a checkout, and does not count. `tmpdir` is the program's
  // TMPDIR.
  bool is_generated(const fs::path& path, const fs::path& tmpdir = environment("TMPDIR")) const;
  // Whether a file is named by a digest of its text, as those that torch.compile writes are. No
  // user knows the folder of such a file either.
  static bool is_named_by_digest(const fs::path& file);

 private:
  // --base-dir as it was spelt, and with its links resolved.
  fs::path base_dir_;
  fs::path real_base_dir_;
};

}  // namespace kiln::cli
