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
  // Returns the files of a program with the same options and #include lines, or else the smallest
  // set of any program with the same options, or else nothing. The files may have changed since.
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
