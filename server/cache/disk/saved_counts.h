// Keeps a daemon's counters in its cache file, so that they outlive the daemon. Thread-safe.
//
// Requests only touch the process's own counters, which never go down. A background thread adds
// their increases to the file, so several daemons can share a file, and a crash loses only the last
// moment. While the file cannot be written, the increases wait in memory.
#pragma once

#include "server/cache/disk/disk_tier.h"

namespace kiln {

class SavedCounts {
 public:
  // `read_process` gives what this process has counted since it started.
  SavedCounts(DiskTier& disk, std::function<Counts()> read_process);
  // Saves the counts one last time.
  ~SavedCounts();

  // Returns the file's counts plus the counts that this process has not saved yet. Never waits for
  // a write.
  Counts read();
  // Resets the counts, and returns their previous values. Throws a ServiceError if the file cannot
  // be written.
  Counts zero();

 private:
  void save();
  // Returns the part of `process` that was counted since the last save.
  Counts unsaved_in(Counts process) const KILN_REQUIRES(mutex_);
  void reload() KILN_REQUIRES(mutex_);
  // Calls `change`, which must update the file to account for the unsaved counts, and then treats
  // those counts as saved. Rethrows what `change` throws.
  void write_unsaved(const std::function<void(const Counts& unsaved)>& change);

  DiskTier& disk_;
  const std::function<Counts()> read_process_;
  // Held for the whole of a write.
  Mutex writer_mutex_;
  Mutex mutex_;
  // The file's counts when they were last read, and the part of this process's counts that they
  // include.
  Counts in_file_ KILN_GUARDED_BY(mutex_);
  Counts saved_ KILN_GUARDED_BY(mutex_);
  // During a write, there is no telling whether the file has the unsaved counts yet.
  bool is_writing_ KILN_GUARDED_BY(mutex_) = false;
  std::jthread saver_;
};

}  // namespace kiln
