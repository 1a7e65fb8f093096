// An LRU cache of file contents by digest, with a limit on its total size. Thread-safe.
#pragma once

#include <any>
#include <memory>

#include "common/base/lazy.h"
#include "common/base/lru.h"
#include "common/base/mutex.h"

namespace kiln {

struct FileContent {
  std::string bytes;
  // Data that a tool derives from the bytes, kept here so that it is computed only once.
  Lazy<std::any> derived;
};

class ContentStore {
 public:
  explicit ContentStore(uint64_t capacity) : contents_(capacity) {}

  std::shared_ptr<const FileContent> find(const std::string& digest) {
    const MutexLock lock(mutex_);
    const auto* content = contents_.find(digest);
    return content ? *content : nullptr;
  }

  std::shared_ptr<const FileContent> put(const std::string& digest, std::string bytes) {
    constexpr uint64_t kOverhead = 256;
    std::shared_ptr<const FileContent> content(new FileContent{std::move(bytes)});
    const MutexLock lock(mutex_);
    contents_.put(digest, content, kOverhead + content->bytes.size());
    return content;
  }

 private:
  Mutex mutex_;
  Lru<std::shared_ptr<const FileContent>> contents_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
