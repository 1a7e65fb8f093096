#include "server/cache/loaded_entries.h"

#include "common/base/digest.h"

namespace kiln {

std::shared_ptr<LoadedEntries::Slot> LoadedEntries::slot_for(const SealedEntry& sealed) {
  const std::string digest = sha256(sealed.bytes);
  const MutexLock lock(mutex_);
  std::shared_ptr<Slot> slot = slots_[digest].lock();
  if (slot) return slot;
  slots_[digest] = slot = std::make_shared<Slot>();
  std::erase_if(slots_, [](const auto& each) { return each.second.expired(); });
  return slot;
}

bool LoadedEntries::load(SealedEntry& sealed,
                         const std::function<bool(SealedEntry&)>& load_chunks) {
  if (sealed.chunks.empty()) return true;
  const std::shared_ptr<Slot> slot = slot_for(sealed);
  const MutexLock lock(slot->mutex);
  if (SharedEntry loaded = slot->entry.lock()) {
    sealed.entry = std::move(loaded);
    return true;
  }
  if (!load_chunks(sealed)) return false;
  // The entry keeps its slot alive, so later readers find it for as long as anyone uses it.
  const auto owner =
      std::make_shared<std::pair<SharedEntry, std::shared_ptr<Slot>>>(sealed.entry, slot);
  slot->entry = sealed.entry = SharedEntry(owner, owner->first.get());
  return true;
}

}  // namespace kiln
