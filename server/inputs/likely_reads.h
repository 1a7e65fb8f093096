// For each list of -I folders, the manifest of the compile that read the most. A later compile that
// reads on past a few files is likely to read those, and can ask about them all in one round trip.
// Thread-safe.
#pragma once

#include <memory>

#include "common/base/lru.h"
#include "common/base/mutex.h"
#include "server/inputs/path_map.h"
#include "server/step/manifest.h"

namespace kiln {

class LikelyReads {
 public:
  // A compile with fewer look-ups than this is neither worth a guess nor the ground of one.
  static constexpr int kFewestLookUps = 32;

  // Null if there is none.
  std::shared_ptr<const Manifest> find(const PathMap& paths);
  void remember(const PathMap& paths, const Manifest& manifest);

 private:
  Mutex mutex_;
  Lru<std::shared_ptr<const Manifest>> manifests_ KILN_GUARDED_BY(mutex_){uint64_t{8} << 20U};
};

}  // namespace kiln
