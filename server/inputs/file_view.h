// The file system that one plan sees: its in-memory headers, the caller's disk, the toolchain's
// folders and the stand-ins. For one thread at a time.
#pragma once

#include "server/inputs/known_files.h"
#include "server/step/manifest.h"
#include "server/tools/nvrtc/plan.h"

namespace kiln {

class FileView {
 public:
  // All must outlive this.
  FileView(const Plan& plan, KnownFiles& caller, FileSource& toolchain, BlobStore& blobs)
      : plan_(plan), caller_(caller), toolchain_(&toolchain, blobs), blobs_(blobs) {}

  // What each look-up would find now. Costs at most one round trip to the caller.
  std::vector<FileFacts> facts(const Manifest& manifest);
  // The positions of the look-ups that would now end otherwise.
  std::vector<size_t> changes(const Manifest& manifest);
  bool matches(const Manifest& manifest) { return manifest.empty() || changes(manifest).empty(); }

  // The manifest of a compile that made the same look-ups now.
  Manifest refreshed(Manifest manifest);

  // From now on nothing is known of the toolchain's files, whose disk may be slow.
  void keep_off_disk() { toolchain_.know_only(v1::OfferedFiles::default_instance()); }

  OpenFile open(const std::string& seen, uint64_t largest);

  // Whether a compile has looked on the caller's disk.
  bool reached_caller() const { return reached_caller_; }

 private:
  // The text of an in-memory header or a stand-in, or null.
  const std::string* own_text(const PathMap::Place& place);
  // Takes out what this plan may not depend on.
  void restrict(FileFacts& facts, const KnownFiles* disk) const;
  // Null for a place where there can be no file.
  KnownFiles* disk_of(const PathMap::Place& place);

  const Plan& plan_;
  KnownFiles& caller_;
  KnownFiles toolchain_;
  BlobStore& blobs_;
  bool reached_caller_ = false;
  // The in-memory headers, by where they would be if they were files.
  std::unordered_map<std::string, const std::string*> overlay_;
};

}  // namespace kiln
