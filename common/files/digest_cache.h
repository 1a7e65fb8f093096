// Gives the digests of files. A digest is remembered where file_status.h says that the file's stamp
// can be trusted, and any other file is read each time. Thread-safe.
#pragma once

#include <array>
#include <optional>
#include <unordered_map>

#include "common/base/digest.h"
#include "common/base/files.h"
#include "common/base/mutex.h"
#include "common/files/resolver.h"

namespace kiln {

struct FileDigest {
  std::string sha256;
  // The status of the file that was hashed.
  FileStatus status;
};

class DigestCache {
 public:
  // With a `store`, digests outlive the process, which is what makes a CLI hit fast.
  explicit DigestCache(fs::path store = {}) : store_(std::move(store)) {}

  // With `content`, the file is always read, into that string. Throws FileTooLarge if more than
  // `max_bytes` would have to be read, and std::system_error if it is no readable, regular file.
  FileDigest digest(const ResolvedPath& file, uint64_t max_bytes, std::string* content = nullptr);
  // The remembered digest of the file that has this status.
  std::optional<std::string> find(const FileStatus& status);
  // Writes the store if there is news. Failure only costs time, so it is ignored.
  void save();

 private:
  struct Record {
    FileStatus status;
    std::array<char, kDigestBytes> digest;
  };

  void remember(const FileDigest& file);
  void load() KILN_REQUIRES(mutex_);

  const fs::path store_;
  Mutex mutex_;
  // By mount and identity.
  std::unordered_map<uint64_t, Record> records_ KILN_GUARDED_BY(mutex_);
  bool loaded_ KILN_GUARDED_BY(mutex_) = false;
  bool changed_ KILN_GUARDED_BY(mutex_) = false;
};

}  // namespace kiln
