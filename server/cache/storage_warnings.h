// What to tell a caller whose new entry will not answer later requests. Thread-safe.
#pragma once

#include "common/base/lru.h"
#include "common/base/mutex.h"
#include "server/cache/shared/shared_tier.h"

namespace kiln {

class StorageWarnings {
 public:
  enum class DiskResult { kWritten, kTooLarge, kUnwritable };

  // `shared` must outlive this object, and have been made with `options`.
  StorageWarnings(const SharedTier& shared, const SharedOptions& options,
                  bool trust_caller_entries);

  void note_stored(const std::string& key, DiskResult result);
  // For the entry that was stored under `key` a moment ago. The text names the cause and the cure,
  // and is the same for all entries with that cause. It is empty if all is well.
  std::string warning_for(const std::string& key);

 private:
  static constexpr uint64_t kMaxRememberedKeys = 4096;

  bool stays_out_of_shared_tier(const std::string& key) const;

  const SharedTier& shared_;
  const bool trust_caller_entries_;
  // Null unless the tier is a folder, which needs no trust while it is private.
  const std::shared_ptr<SharedStore> folder_;
  Mutex mutex_;
  Lru<DiskResult> unwritten_ KILN_GUARDED_BY(mutex_){kMaxRememberedKeys};
};

}  // namespace kiln
