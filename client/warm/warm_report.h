// The progress of `kiln warm`, and its closing table.
#pragma once

#include <mutex>

#include "client/warm/manifest.h"

namespace kiln::cli {

class WarmReport {
 public:
  // `items` must outlive it.
  explicit WarmReport(const std::vector<ManifestItem>& items)
      : items_(items), results_(items.size()) {}

  // Thread-safe. Shows progress.
  void add(size_t index, v1::BatchResult result);
  // Prints the outcome, and returns the exit status.
  int finish(bool json) const;

 private:
  void print_grid() const;

  const std::vector<ManifestItem>& items_;
  std::mutex mutex_;
  std::vector<v1::BatchResult> results_;
  size_t done_ = 0;
};

}  // namespace kiln::cli
