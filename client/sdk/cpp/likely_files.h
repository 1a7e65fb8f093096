// Remembers the files that earlier hits depended on. Kernels of one project share their headers, so
// the next request can offer the same files and save a round trip. Thread-safe.
#pragma once

#include <optional>

#include "common/base/lru.h"
#include "common/base/mutex.h"
#include "kiln/v1/messages.pb.h"

namespace kiln {

class LikelyFiles {
 public:
  // Returns the files that an earlier program with the same options and #include lines depended on.
  // Failing that, returns the smallest set of files of any program with the same options, or else
  // nullopt. Options that start with -D are ignored. The files may have changed on disk since they
  // were remembered.
  std::optional<v1::OfferedFiles> find(const v1::Program& program);
  void remember(const v1::Program& program, const v1::OfferedFiles& files);

 private:
  struct Offer {
    v1::OfferedFiles files;
    std::string source_folder;
  };

  Mutex mutex_;
  Lru<Offer> offers_ KILN_GUARDED_BY(mutex_){uint64_t{8} << 20U};
};

}  // namespace kiln
