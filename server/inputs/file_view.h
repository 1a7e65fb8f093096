// The file system that one step sees: the caller's disk, the toolchain's folders, and in-memory
// texts that overlay both. A parameter called `seen` is a path as the compiler sees it (see
// path_map.h). For one thread at a time.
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
    // Returns the in-memory text to use for the file at this place, or null if there is none.
    std::function<const std::string*(const PathMap::Place&)> overlay;
    // Returns whether the output records this file's modification time, which makes that time an
    // input of the compile.
    std::function<bool(std::string_view seen)> keeps_time;
  };

  // Everything that the arguments refer to must outlive this object.
  FileView(Layout layout, KnownFiles& caller, FileSource& toolchain, ContentStore& contents)
      : layout_(std::move(layout)),
        caller_(caller),
        toolchain_(&toolchain, contents),
        contents_(contents) {}

  // Returns what each look-up would find now. Costs at most one round trip to the caller.
  std::vector<FileFacts> facts(const Manifest& manifest);
  // Returns the positions of the look-ups that would now find something else. The manifest may be
  // another caller's, so the list stops at the first header whose content this caller cannot prove
  // that it has.
  std::vector<size_t> changes(const Manifest& manifest);

  bool matches(const Manifest& manifest) override;
  Manifest refreshed(const Manifest& earlier) override;
  bool reached_caller() const override { return reached_caller_; }

  const Requester& requester() const { return caller_.owner(); }
  // A caller must prove that it has a header, by sending it, before an entry that depends on that
  // header answers the caller. `read` is called to fetch such a header. Unless this function has
  // been called, an unproven header does not match.
  void prove_headers_with(std::function<void(const std::string&)> read) {
    read_for_proof_ = std::move(read);
  }

  // Makes reached_caller() true if it is true of `other`. This is for a step that did part of its
  // run through another view.
  void include_reach_of(const FileView& other) {
    reached_caller_ = reached_caller_ || other.reached_caller_;
  }

  // Makes matches() fail for every manifest that names a file of the toolchain, since checking such
  // a file may wait for a slow disk.
  void keep_off_disk() { off_disk_ = true; }

  // Returns whether opening the file would take a round trip to the caller.
  bool must_ask_caller(const std::string& seen);
  // Fetches those of these files that are the caller's into the ContentStore, in few round trips.
  void fetch(const std::vector<std::string>& seen);
  // Returns the file's facts and content. Content on disk is left out if it has more than `largest`
  // bytes.
  OpenFile open(const std::string& seen, uint64_t largest);

 private:
  // Returns the position of the first header that the caller cannot prove that it has, or the
  // manifest's size if there is none. The look-ups after that header reveal something of its text,
  // so the caller is never asked about them.
  size_t first_unproven(const Manifest& manifest);
  // Like changes(), but asks about every look-up.
  std::vector<size_t> differences(const Manifest& manifest);
  // Removes from `facts` whatever the step must not depend on.
  void restrict(FileFacts& facts, std::string_view seen, const KnownFiles* disk) const;
  // Returns the disk that holds `place`, or null if no file on disk can be there.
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
