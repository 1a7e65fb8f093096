// Who made a request, and which of the daemon's headers and artifacts that caller may use.
// Thread-safe.
#pragma once

#include "common/base/lru.h"
#include "common/base/mutex.h"

namespace kiln {

// Records which headers and artifacts each caller has proved to be its own. The oldest grants are
// forgotten, which only makes the caller send a header again or repeat a request.
class Grants {
 public:
  enum class Kind : char {
    // The caller has sent the content that has this digest.
    kHeader = 'h',
    // The caller has made a request that the artifact with this id answered.
    kArtifact = 'a',
  };

  bool has(std::string_view caller, Kind kind, std::string_view digest) {
    const std::string key = grant_key(caller, kind, digest);
    const MutexLock lock(mutex_);
    return granted_.find(key) != nullptr;
  }

  void add(std::string_view caller, Kind kind, std::string_view digest) {
    std::string key = grant_key(caller, kind, digest);
    const MutexLock lock(mutex_);
    granted_.put(std::move(key), true, 1);
  }

 private:
  static constexpr uint64_t kMaxGrants = 200'000;

  // The length keeps a name and a digest from running into each other.
  static std::string grant_key(std::string_view caller, Kind kind, std::string_view digest) {
    return (std::to_string(caller.size()) + static_cast<char>(kind)).append(caller).append(digest);
  }

  Mutex mutex_;
  Lru<bool> granted_ KILN_GUARDED_BY(mutex_){kMaxGrants};
};

struct Requester {
  // The caller's name in logs and listings. Callers with the same name count as one caller.
  std::string name;
  // Null for an admin, who may see everything.
  Grants* grants = nullptr;

  bool is_admin() const { return grants == nullptr; }
  bool may_use(Grants::Kind kind, std::string_view digest) const {
    return is_admin() || grants->has(name, kind, digest);
  }
  void grant(Grants::Kind kind, std::string_view digest) const {
    if (!is_admin()) grants->add(name, kind, digest);
  }
};

}  // namespace kiln
