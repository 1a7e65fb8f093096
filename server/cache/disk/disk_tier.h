// The disk tier of the cache. It wraps a CacheFile, and turns the file's errors into misses. A
// damaged file is renamed and replaced, and a full, locked or read-only file is worked around, each
// with one warning. Thread-safe.
#pragma once

#include <deque>
#include <set>
#include <thread>

#include "server/cache/disk/cache_file.h"
#include "server/support/counters.h"

namespace kiln {

class DiskTier {
 public:
  // An empty path means no file. A file that is not `writable` is never changed. If `tombstones` is
  // not null, it is kept in sync with the file's tombstones, since other daemons may share the
  // file.
  DiskTier(fs::path path, uint64_t capacity, bool writable, Counters& counters,
           std::shared_ptr<Tombstones> tombstones = nullptr);
  ~DiskTier();

  std::vector<std::string> ids_in(std::string_view prefix);
  // Reads an entry without its chunks. The result's `entry` is null if the entry is missing,
  // damaged or of a later format.
  SealedEntry read(std::string_view id);
  // Returns false if a chunk is missing or damaged.
  bool load_chunks(SealedEntry& sealed);
  // Stores the entry, and returns the ids of the entries that were evicted. Returns nothing if the
  // file could not be written, and then retries the write later.
  std::optional<std::vector<std::string>> put(const SealedEntry& sealed);
  // Queues the entry to be written within a few seconds. Returns false, having done nothing, if the
  // queue is full.
  bool put_later(const SealedEntry& sealed);
  // Notes the time of use in memory. The time is written to the file later.
  void mark_used(const std::string& id);
  v1::CacheReport totals();

  // Checks every entry and drops the damaged ones.
  v1::CacheReport verify();

  // Runs `work` on the file for an admin's command, and throws a ServiceError on failure. `changes`
  // says whether `work` writes to the file.
  void administer(bool changes, const std::function<void(CacheFile&)>& work);
  // Removes the entries that were last used before `used_before`, and then the least recently used
  // entries until the rest fit in `max_bytes`. No queued write brings a removed entry back. Throws
  // a ServiceError on failure.
  v1::CacheReport prune(uint64_t max_bytes, int64_t used_before);

  // Returns the file that is open now, or null. The file's methods throw, and this class does not
  // report or handle those errors.
  std::shared_ptr<CacheFile> current();
  const fs::path& path() const { return path_; }

 private:
  // Returns false if there is no file to work on, or if the work failed.
  bool attempt(bool changes, const std::function<void(CacheFile&)>& work);
  std::optional<std::vector<std::string>> try_put(const SealedEntry& sealed);
  // Writes the use times, and the entries that could not be written before.
  void catch_up();
  void merge_tombstones();
  void drop_damaged(std::string_view id);
  void open(Seconds timeout) KILN_REQUIRES(mutex_);
  void set_aside(const std::string& reason) KILN_REQUIRES(mutex_);
  void warn_once(const std::string& message, const std::string& reason) KILN_REQUIRES(mutex_);

  const fs::path path_;
  const uint64_t capacity_;
  const bool writable_;
  Counters& counters_;
  const std::shared_ptr<Tombstones> tombstones_;

  Mutex mutex_;
  std::shared_ptr<CacheFile> file_ KILN_GUARDED_BY(mutex_);
  // Tells whether the path still leads to the file that was opened.
  uint64_t identity_ KILN_GUARDED_BY(mutex_) = 0;
  std::set<std::string> warned_ KILN_GUARDED_BY(mutex_);

  Mutex merging_;
  // The file, the revision of its tombstones and the revision of this daemon's tombstones, as of
  // the last merge.
  std::weak_ptr<CacheFile> merged_file_ KILN_GUARDED_BY(merging_);
  std::pair<int64_t, uint64_t> merged_revisions_ KILN_GUARDED_BY(merging_);

  // Held while an entry is neither in `unwritten_` nor in the file.
  Mutex catching_up_;
  Mutex backlog_mutex_;
  UseTimes uses_ KILN_GUARDED_BY(backlog_mutex_);
  std::deque<SealedEntry> unwritten_ KILN_GUARDED_BY(backlog_mutex_);
  std::jthread background_;
  std::jthread merger_;
};

}  // namespace kiln
