// The progress of `kiln warm`, and its closing table.
#pragma once

#include "client/check/report/page.pb.h"
#include "client/warm/retarget.h"
#include "common/base/mutex.h"

namespace kiln::cli {

class WarmReport {
 public:
  // `items` must outlive it.
  explicit WarmReport(const std::vector<WarmItem>& items) : items_(items), results_(items.size()) {}

  // Thread-safe. Shows progress.
  void add(size_t index, v1::BatchResult result);
  // Of the recordings' caller-made entries.
  void count_entries(size_t recorded, size_t stored);
  void count_left_behind(const LeftBehind& left_behind) { left_behind_ = left_behind; }
  // Prints the outcome, and returns the exit status.
  int finish(bool json, bool full_log) const;
  page::Page page(const std::string& title, bool passed) const;

 private:
  void print_grid() const KILN_REQUIRES(mutex_);
  void print_resources() const KILN_REQUIRES(mutex_);
  void print_warnings(bool full_log) const KILN_REQUIRES(mutex_);

  const std::vector<WarmItem>& items_;
  uint32_t entries_ = 0;
  uint32_t entries_stored_ = 0;
  LeftBehind left_behind_;
  mutable Mutex mutex_;
  std::vector<v1::BatchResult> results_ KILN_GUARDED_BY(mutex_);
  size_t done_ KILN_GUARDED_BY(mutex_) = 0;
};

}  // namespace kiln::cli
