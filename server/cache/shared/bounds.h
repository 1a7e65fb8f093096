// The bounds of age and size, for a store that does not keep them itself. Thread-safe.
#pragma once

#include <algorithm>
#include <atomic>
#include <ctime>

#include "common/base/digest.h"
#include "common/base/path_text.h"
#include "server/cache/shared/shared_store.h"

namespace kiln {

struct StoredFile {
  std::string path;
  std::time_t used;
  uint64_t bytes;

  std::string name() const { return std::string(base_name(path)); }
  // Files that are not Kiln's are left alone.
  bool is_named_by_digest() const { return name().size() == 2 * kDigestBytes && from_hex(name()); }
};

inline void sort_newest_first(std::vector<StoredFile>& files) {
  std::ranges::stable_sort(files, std::greater(), &StoredFile::used);
}

class StoreBounds {
 public:
  static constexpr std::time_t kHour = 3600;

  explicit StoreBounds(const SharedOptions& options)
      : max_age_(options.max_age), max_bytes_(options.max_bytes) {}

  void count_written(uint64_t bytes) { written_ += bytes; }

  // True once an hour, or after a tenth of the size has been written.
  bool take_turn() {
    const std::time_t now = std::time(nullptr);
    if (now - checked_ < kHour && written_ <= max_bytes_ / 10) return false;
    checked_ = now;
    written_ = 0;
    return true;
  }

  // The paths of those to remove.
  std::vector<std::string> exceeded_by(std::vector<StoredFile> files) const {
    sort_newest_first(files);
    const std::time_t now = std::time(nullptr);
    std::vector<std::string> paths;
    uint64_t bytes = 0;
    for (const StoredFile& file : files) {
      if (!file.is_named_by_digest()) continue;
      bytes += file.bytes;
      if (bytes > max_bytes_ || std::difftime(now, file.used) > max_age_.count())
        paths.push_back(file.path);
    }
    return paths;
  }

 private:
  const Seconds max_age_;
  const uint64_t max_bytes_;
  std::atomic<std::time_t> checked_ = 0;
  std::atomic<uint64_t> written_ = 0;
};

}  // namespace kiln
