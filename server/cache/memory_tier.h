// The memory tier of the cache. It holds the most recently used entries, already parsed, up to a
// limit in bytes. Thread-safe.
#pragma once

#include "common/base/lru.h"
#include "common/base/mutex.h"
#include "server/cache/entry.h"

namespace kiln {

class MemoryTier {
 public:
  explicit MemoryTier(uint64_t capacity) : groups_(capacity) {}

  // Returns the group's entries, newest first.
  std::vector<SharedEntry> find(std::string_view group);
  void put(const SharedEntry& entry);
  void erase(std::string_view id);
  void clear();
  uint64_t bytes();

 private:
  void replace(std::string_view id, const SharedEntry& entry);

  Mutex mutex_;
  Lru<std::vector<SharedEntry>> groups_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
