// What the daemon was told about files for earlier hits. Kernels of one project share their
// headers, so the next can offer the same with its request. Thread-safe.
#pragma once

#include <optional>

#include "common/base/lru.h"
#include "common/base/mutex.h"
#include "kiln/v1/messages.pb.h"

namespace kiln {

class LikelyFiles {
 public:
  // Those of a program with the same options and #include lines, or else the fewest of any with
  // the same options. The files may have changed since.
  std::optional<v1::OfferedFiles> find(const v1::Program& program);
  void remember(const v1::Program& program, const v1::OfferedFiles& files);

 private:
  struct Earlier {
    v1::OfferedFiles files;
    std::string source_folder;
  };

  Mutex mutex_;
  Lru<Earlier> offers_ KILN_GUARDED_BY(mutex_){uint64_t{8} << 20U};
};

}  // namespace kiln
