// Serves one compile's look-ups, within the limits, and records them as its manifest.
#pragma once

#include <functional>
#include <unordered_set>

#include "server/inputs/known_files.h"
#include "server/step/manifest.h"
#include "server/support/limits.h"

namespace kiln {

struct ServedFile {
  // Null for a file that is absent.
  std::shared_ptr<const FileContent> content;
  // The same for the same file in every compile, as a precompiled header needs.
  uint64_t inode = 0;
  bool is_folder = false;
  int64_t modified = 0;
};

class LookUpRecorder {
 public:
  // Gives a file as the tool names it, without its content if that is larger than the number.
  using Opener = std::function<OpenFile(const std::string&, uint64_t)>;

  LookUpRecorder(Opener open, const Limits& limits) : open_(std::move(open)), limits_(limits) {}

  // Takes on the look-ups that a precompiled header spares the compiler.
  void inherit(const Manifest& manifest, const std::vector<FileFacts>& facts);
  // Throws a Refusal at a limit, or on `opening` a file that the caller may not or cannot send.
  ServedFile serve(const std::string& path, bool opening);

  const Manifest& manifest() const { return manifest_; }
  // False if a file changed under the compile, so that no manifest describes it.
  bool consistent() const { return consistent_; }
  // Whether an inherited file was reached again by another path. A precompiled header forgets
  // inodes, so `#pragma once` may then have let it in twice.
  bool met_inherited_alias() const { return met_inherited_alias_; }

 private:
  const LookUp& record(const std::string& path, const FileFacts& facts);

  Opener open_;
  const Limits& limits_;
  Manifest manifest_;
  std::unordered_map<std::string, size_t> by_path_;
  std::unordered_map<uint64_t, uint32_t> by_identity_;
  std::unordered_set<std::string> folders_ = {"."};
  uint64_t bytes_ = 0;
  bool consistent_ = true;
  size_t inherited_ = 0;
  bool met_inherited_alias_ = false;
};

}  // namespace kiln
