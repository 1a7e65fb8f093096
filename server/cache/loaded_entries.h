// Tracks the large entries that are being loaded or are still in use. Concurrent readers of such an
// entry share one copy, even if it is too large for the memory tier. Thread-safe.
#pragma once

#include <unordered_map>

#include "common/base/mutex.h"
#include "server/cache/entry.h"

namespace kiln {

class LoadedEntries {
 public:
  // Completes `sealed.entry` with its large outputs. Calls `load_chunks`, unless another reader has
  // already loaded the entry. In that case the chunks of `sealed` stay empty. Returns false if the
  // chunks cannot be loaded.
  bool load(SealedEntry& sealed, const std::function<bool(SealedEntry&)>& load_chunks);

 private:
  struct Slot {
    // Held while the chunks are loaded.
    Mutex mutex;
    std::weak_ptr<const Entry> entry KILN_GUARDED_BY(mutex);
  };

  std::shared_ptr<Slot> slot_for(const SealedEntry& sealed);

  Mutex mutex_;
  // The map is keyed by the digest of the sealed bytes, since an entry that replaces another has
  // the same id.
  std::unordered_map<std::string, std::weak_ptr<Slot>> slots_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
