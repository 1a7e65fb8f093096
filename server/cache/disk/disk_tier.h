// A cache file whose trouble is only ever a miss: a damaged one is set aside, and a full, locked
// or read-only one is worked around, each with one warning. Thread-safe.
#pragma once

#include <deque>
#include <set>
#include <thread>

#include "server/cache/disk/cache_file.h"
#include "server/support/counters.h"

namespace kiln {

class DiskTier {
 public:
  // An empty path means no file. A file that is not `writable` is never changed. If there are
  // `tombstones`, they and the file's are kept the same, since other daemons may share the file.
  DiskTier(fs::path path, uint64_t capacity, bool writable, Counters& counters,
           std::shared_ptr<Tombstones> tombstones = nullptr);
  ~DiskTier();

  std::vector<std::string> ids_in(std::string_view prefix);
  // Without its chunks. Its entry is null if it is missing, damaged or of a later format.
  SealedEntry read(std::string_view id);
  // Returns false if a chunk is missing or damaged.
  bool load_chunks(SealedEntry& sealed);
  // Returns the ids that it evicted. Or nothing, if it could not write; it then tries again later.
  std::optional<std::vector<std::string>> put(const SealedEntry& sealed);
  // Within a few seconds. Returns false, having done nothing, if too much is waiting.
  bool put_later(const SealedEntry& sealed);
  // Only notes the time, which is written later.
  void mark_used(const std::string& id);
  v1::CacheReport totals();

  // Checks every entry and drops the damaged ones.
  v1::CacheReport verify();

  // For an operator's commands, which should hear of trouble: throws a ServiceError.
  void administer(bool changes, const std::function<void(CacheFile&)>& work);
  // Removes what was last used before `used_before`, and the least recently used of the rest down
  // to `max_bytes`. No write that was waiting brings an entry back. Throws a ServiceError.
  v1::CacheReport prune(uint64_t max_bytes, int64_t used_before);

  // The file that is open now, or null. Its calls throw, and their trouble is not reported.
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
  // The file, its tombstones' revision and this daemon's, when they were last the same.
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
