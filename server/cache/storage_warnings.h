// Produces the warning for a caller whose new entry will not answer later requests. Thread-safe.
#pragma once

#include "common/base/lru.h"
#include "common/base/mutex.h"
#include "server/cache/shared/shared_tier.h"

namespace kiln {

class StorageWarnings {
 public:
  enum class DiskResult { kWritten, kTooLarge, kUnwritable };

  // `shared` must outlive this object.
  explicit StorageWarnings(const SharedTier& shared) : shared_(shared) {}

  void note_stored(const std::string& key, DiskResult result);
  // Returns the warning for the entry that was just stored under `key`, or "" if there is no
  // problem. The text names the cause and the remedy, and is the same for all entries with that
  // cause.
  std::string warning_for(const std::string& key);

 private:
  static constexpr uint64_t kMaxRememberedKeys = 4096;

  const SharedTier& shared_;
  Mutex mutex_;
  Lru<DiskResult> unwritten_ KILN_GUARDED_BY(mutex_){kMaxRememberedKeys};
};

}  // namespace kiln
