// Answers one compile's look-ups of files, enforces the limits on headers, and records the look-ups
// as the compile's manifest.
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
  // A made-up inode number. A file has the same number in every compile, which precompiled headers
  // require.
  uint64_t inode = 0;
  bool is_folder = false;
  int64_t modified = 0;
};

class LookUpRecorder {
 public:
  // Opens a file by the path that the tool uses. The content may be left out if it has more bytes
  // than the second argument.
  using Opener = std::function<OpenFile(const std::string&, uint64_t)>;

  LookUpRecorder(Opener open, const Limits& limits) : open_(std::move(open)), limits_(limits) {}

  // Starts the manifest with the look-ups of a precompiled header, which the compiler will not
  // repeat. `facts` says what each of them finds now.
  void inherit(const Manifest& manifest, const std::vector<FileFacts>& facts);
  // Answers and records one look-up. `opening` is false if the compiler only calls stat. Throws a
  // Refusal if a limit is exceeded, or if the compiler opens a file that the caller may not or
  // cannot send.
  ServedFile serve(const std::string& path, bool opening);

  const Manifest& manifest() const { return manifest_; }
  // Returns false if a file changed during the compile, so that no manifest describes the compile.
  bool consistent() const { return consistent_; }
  // Returns whether a file of the precompiled header was reached again by another path. A
  // precompiled header forgets inodes, so the file may then have been included twice despite
  // `#pragma once`.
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
