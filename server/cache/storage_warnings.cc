#include "server/cache/storage_warnings.h"

namespace kiln {

StorageWarnings::StorageWarnings(const SharedTier& shared, const SharedOptions& options,
                                 bool trust_caller_entries)
    : shared_(shared),
      trust_caller_entries_(trust_caller_entries),
      folder_(options.url.starts_with("file://") ? make_folder_store(options) : nullptr) {}

void StorageWarnings::note_stored(const std::string& key, DiskResult result) {
  const MutexLock lock(mutex_);
  result == DiskResult::kWritten ? unwritten_.erase(key) : unwritten_.put(key, result, 1);
}

bool StorageWarnings::stays_out_of_shared_tier(const std::string& key) const try {
  if (!shared_.exists() || trust_caller_entries_ || !is_caller_made(key)) return false;
  return !folder_ || (!shared_.is_down() && !folder_->is_private());
} catch (const Unreachable&) {
  return false;
}

std::string StorageWarnings::warning_for(const std::string& key) {
  const bool stays_out = stays_out_of_shared_tier(key);
  if (shared_.exists() && !shared_.is_down() && !stays_out) return "";
  const MutexLock lock(mutex_);
  if (const DiskResult* result = unwritten_.find(key)) {
    return *result == DiskResult::kTooLarge
               ? "a result is not kept, since it is larger than the daemon's cache; raise the "
                 "daemon's --cache-size (KILN_CACHE_SIZE)"
               : "new results stay only in the daemon's memory, since its cache is full, read-only "
                 "or locked; free some space, or give the daemon a --cache (KILN_CACHE) that it "
                 "can write";
  }
  if (!stays_out) return "";
  return "what this program compiles itself stays out of the shared tier, so other replicas will "
         "miss it; if you trust all who can write to that tier, give each daemon "
         "--trust-caller-entries (KILN_TRUST_CALLER_ENTRIES=1)";
}

}  // namespace kiln
