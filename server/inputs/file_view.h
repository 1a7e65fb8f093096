// The file system that one step sees: the caller's disk, the toolchain's folders, and texts that
// lie over both. For one thread at a time.
#pragma once

#include <functional>

#include "server/inputs/known_files.h"
#include "server/inputs/path_map.h"
#include "server/step/inputs.h"

namespace kiln {

class FileView : public Inputs {
 public:
  struct Layout {
    const PathMap& paths;
    // The text that stands in for a place, or null.
    std::function<const std::string*(const PathMap::Place&)> overlay;
    // Whether the output records when this file was changed, so that its time is an input too.
    std::function<bool(std::string_view seen)> keeps_time;
  };

  // All that they refer to must outlive this.
  FileView(Layout layout, KnownFiles& caller, FileSource& toolchain, ContentStore& contents)
      : layout_(std::move(layout)),
        caller_(caller),
        toolchain_(&toolchain, contents),
        contents_(contents) {}

  // What each look-up would find now. Costs at most one round trip to the caller.
  std::vector<FileFacts> facts(const Manifest& manifest);
  // The positions of the look-ups that would now end otherwise. The manifest may be another
  // caller's, so they end at the first header that this caller cannot show.
  std::vector<size_t> changes(const Manifest& manifest);

  bool matches(const Manifest& manifest) override;
  Manifest refreshed(const Manifest& earlier) override;
  bool reached_caller() const override { return reached_caller_; }

  const Requester& requester() const { return caller_.owner(); }
  // `read` opens a header that the caller must show before an entry answers it. Unless this is
  // called, such a header does not match.
  void prove_headers_with(std::function<void(const std::string&)> read) {
    read_for_proof_ = std::move(read);
  }

  // For a step that made part of its run through another view.
  void include_reach_of(const FileView& other) {
    reached_caller_ = reached_caller_ || other.reached_caller_;
  }

  // From now on no manifest matches that names the toolchain's files, whose disk may be slow.
  void keep_off_disk() { off_disk_ = true; }

  // Whether opening it would take a round trip.
  bool must_ask_caller(const std::string& seen);
  // Brings the caller's files among these into the store, in few round trips.
  void fetch(const std::vector<std::string>& seen);
  OpenFile open(const std::string& seen, uint64_t largest);

 private:
  // The position of the first header that the caller does not have, or the manifest's size. What a
  // compile looked for after that header tells of its text, so the caller is never asked about it.
  size_t first_unproven(const Manifest& manifest);
  // As `changes`, but it asks about every look-up.
  std::vector<size_t> differences(const Manifest& manifest);
  // Takes out what the step may not depend on.
  void restrict(FileFacts& facts, std::string_view seen, const KnownFiles* disk) const;
  // Null for a place where there can be no file.
  KnownFiles* disk_of(const PathMap::Place& place);

  const Layout layout_;
  KnownFiles& caller_;
  KnownFiles toolchain_;
  ContentStore& contents_;
  std::function<void(const std::string&)> read_for_proof_;
  bool reached_caller_ = false;
  bool off_disk_ = false;
};

}  // namespace kiln
