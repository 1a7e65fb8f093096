#include "server/cache/memory_tier.h"

namespace kiln {

std::vector<SharedEntry> MemoryTier::find(std::string_view group) {
  const MutexLock lock(mutex_);
  const std::vector<SharedEntry>* entries = groups_.find(group);
  return entries ? *entries : std::vector<SharedEntry>();
}

void MemoryTier::put(const SharedEntry& entry) { replace(entry->id, entry); }

void MemoryTier::erase(std::string_view id) { replace(id, nullptr); }

void MemoryTier::replace(std::string_view id, const SharedEntry& entry) {
  std::vector<SharedEntry> entries;
  if (entry) entries.push_back(entry);
  const MutexLock lock(mutex_);
  if (const std::vector<SharedEntry>* old = groups_.find(group_of(id))) {
    for (const SharedEntry& other : *old) {
      if (other->id != id && entries.size() < kMaxCompared) entries.push_back(other);
    }
  }
  groups_.erase(group_of(id));
  if (entries.empty()) return;
  // The index's own nodes, the key and the allocator's headers.
  constexpr uint64_t kOverhead = 512;
  uint64_t bytes = 0;
  for (const SharedEntry& each : entries) bytes += each->memory_bytes() + kOverhead;
  groups_.put(std::string(group_of(id)), std::move(entries), bytes);
}

void MemoryTier::clear() {
  const MutexLock lock(mutex_);
  groups_.clear();
}

uint64_t MemoryTier::bytes() {
  const MutexLock lock(mutex_);
  return groups_.cost();
}

}  // namespace kiln
