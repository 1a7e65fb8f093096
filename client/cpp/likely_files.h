// The paths that the daemon asked about for an earlier hit with the same options. Kernels of one
// project share their headers, so the next can offer them with its request. Thread-safe.
#pragma once

#include <mutex>
#include <optional>

#include "common/base/lru.h"
#include "kiln/v1/messages.pb.h"

namespace kiln {

class LikelyFiles {
 public:
  std::optional<v1::FileQuery> find(const v1::Program& program);
  // What `find` gave was enough for a hit.
  void confirm(const v1::Program& program);
  // After a hit for which the daemon had to ask.
  void remember(const v1::Program& program, v1::FileQuery asked);

 private:
  struct Earlier {
    v1::FileQuery query;
    std::string source_folder;
    int too_few_in_a_row = 0;
  };

  std::mutex mutex_;
  Lru<Earlier> queries_{uint64_t{4} << 20U};
};

}  // namespace kiln
