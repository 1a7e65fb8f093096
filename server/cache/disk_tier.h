// A cache file whose trouble is only ever a miss: a damaged one is set aside, and a full or
// read-only one is worked around, each with one warning. Thread-safe.
#pragma once

#include <set>
#include <thread>

#include "server/cache/cache_file.h"

namespace kiln {

class DiskTier {
 public:
  // An empty path means no file. A file that is not `writable` is never changed.
  DiskTier(fs::path path, uint64_t capacity, bool writable, Counters& counters);
  ~DiskTier();

  std::vector<std::string> ids_in(std::string_view group);
  // Null if the entry is missing or damaged.
  SharedEntry read(std::string_view id);
  // Returns the ids that it evicted, or nothing if it could not write.
  std::optional<std::vector<std::string>> put(const SealedEntry& sealed);
  // Only notes the time, which is written later.
  void mark_used(const std::string& id);
  v1::CacheReport totals();

  // Checks every entry and drops the damaged ones.
  v1::CacheReport verify();

  // For an operator's commands, which should hear of trouble: throws a ServiceError.
  void administer(bool changes, const std::function<void(CacheFile&)>& work);

  const fs::path& path() const { return path_; }

 private:
  std::shared_ptr<CacheFile> current();
  // Returns false if there is no file to work on, or if the work failed.
  bool attempt(bool changes, const std::function<void(CacheFile&)>& work);
  void write_use_times();
  // These need the mutex held.
  void open();
  void set_aside(const std::string& reason);
  void warn_once(const std::string& message, const std::string& reason);

  const fs::path path_;
  const uint64_t capacity_;
  const bool writable_;
  Counters& counters_;

  std::mutex mutex_;
  std::shared_ptr<CacheFile> file_;
  // Tells whether the path still leads to the file that was opened.
  uint64_t identity_ = 0;
  std::set<std::string> warned_;

  std::mutex uses_mutex_;
  UseTimes uses_;
  std::jthread use_writer_;
};

}  // namespace kiln
