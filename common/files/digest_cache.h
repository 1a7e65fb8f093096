// Computes and caches the digests of files. A digest is cached only if make_stamp_reliable() in
// file_status.h says that the file's status identifies its content. Any other file is read each
// time. Thread-safe.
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
  // If `store` is given, the digests are loaded from and saved to that file. They then outlive the
  // process, which makes a hit fast for the `kiln` command.
  explicit DigestCache(fs::path store = {}) : store_(std::move(store)) {}

  // Returns the file's digest. If `content` is not null, the file is always read, into that string.
  // Throws FileTooLarge if more than `max_bytes` would have to be read, and std::system_error if
  // the path is not a readable, regular file.
  FileDigest digest(const ResolvedPath& file, uint64_t max_bytes, std::string* content = nullptr);
  // Returns the cached digest of the file that has this status, or nullopt.
  std::optional<std::string> find(const FileStatus& status);
  // Writes the store if any digest was added. A failure only costs time later, so it is ignored.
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
  // The key is a hash of the file's mount and identity.
  std::unordered_map<uint64_t, Record> records_ KILN_GUARDED_BY(mutex_);
  bool loaded_ KILN_GUARDED_BY(mutex_) = false;
  bool changed_ KILN_GUARDED_BY(mutex_) = false;
};

}  // namespace kiln
