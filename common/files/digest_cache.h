// Remembers files' digests by inode, size, mtime and ctime. Thread-safe.
#pragma once

#include <sys/stat.h>

#include <array>
#include <optional>
#include <unordered_map>

#include "common/base/digest.h"
#include "common/base/files.h"
#include "common/base/mutex.h"

namespace kiln {

// Equal for two paths exactly when they are one file.
uint64_t identity_of(const struct stat& status);

class DigestCache {
 public:
  // With a `store`, digests outlive the process, which is what makes a CLI hit fast.
  explicit DigestCache(fs::path store = {}) : store_(std::move(store)) {}

  std::optional<std::string> find(const struct stat& status);
  // `status` must have been taken before the file was read.
  void remember(const struct stat& status, const std::string& digest);
  // Writes the store if there is news. Failure only costs time, so it is ignored.
  void save();

 private:
  using Stamp = std::array<int64_t, 7>;
  struct Record {
    uint64_t identity;
    Stamp stamp;
    std::array<char, kDigestBytes> digest;
  };

  static Stamp stamp_of(const struct stat& status);
  void load() KILN_REQUIRES(mutex_);

  const fs::path store_;
  Mutex mutex_;
  std::unordered_map<uint64_t, Record> records_ KILN_GUARDED_BY(mutex_);
  bool loaded_ KILN_GUARDED_BY(mutex_) = false;
  bool changed_ KILN_GUARDED_BY(mutex_) = false;
};

}  // namespace kiln
