// What `kiln warm -o` writes: each binary that fits a GPU, and an index of them.
#pragma once

#include "client/console/reports.pb.h"
#include "client/warm/manifest.h"
#include "common/base/mutex.h"

namespace kiln::cli {

// Every method throws std::system_error if it cannot write to the folder.
class BinaryFolder {
 public:
  explicit BinaryFolder(fs::path folder);

  // Saves the binaries that fit a GPU, and clears all binaries from the response. `position` is the
  // item's place in the index. Thread-safe.
  void add(size_t position, const WarmItem& item, v1::CompileResponse& response);
  // Writes index.json, and returns the number of binaries that it lists.
  size_t write_index();

 private:
  reports::Index::Binary save(const WarmItem& item, const v1::TargetResult& result) const;

  const fs::path folder_;
  Mutex mutex_;
  std::multimap<size_t, reports::Index::Binary> binaries_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln::cli
