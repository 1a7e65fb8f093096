#include "server/cache/storage_warnings.h"

namespace kiln {

void StorageWarnings::note_stored(const std::string& key, DiskResult result) {
  const MutexLock lock(mutex_);
  result == DiskResult::kWritten ? unwritten_.erase(key) : unwritten_.put(key, result, 1);
}

std::string StorageWarnings::warning_for(const std::string& key) {
  const bool is_in_reach = shared_.exists() && !shared_.is_down();
  if (is_in_reach && !shared_.excludes(key) && !shared_.is_read_only()) return "";
  const MutexLock lock(mutex_);
  if (const DiskResult* result = unwritten_.find(key)) {
    return *result == DiskResult::kTooLarge
               ? "a result is not kept, since it is larger than the daemon's cache; raise the "
                 "daemon's --cache-size (KILN_CACHE_SIZE)"
               : "new results stay only in the daemon's memory, since its cache is full, read-only "
                 "or locked; free some space, or give the daemon a --cache (KILN_CACHE) that it "
                 "can write";
  }
  if (!is_in_reach) return "";
  if (shared_.is_read_only()) {
    return "the daemon may only read its shared tier, so other replicas will miss what is compiled "
           "here; if they should hit, give the daemon credentials that can write";
  }
  return "what this program compiles itself stays out of the shared tier, so other replicas will "
         "miss it; if you trust all who can write to that tier, give each daemon "
         "--trust-caller-entries (KILN_TRUST_CALLER_ENTRIES=1)";
}

}  // namespace kiln
