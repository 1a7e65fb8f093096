#include "server/cache/disk/saved_counts.h"

namespace kiln {
namespace {

constexpr Seconds kSaveInterval{0.5};

}  // namespace

SavedCounts::SavedCounts(DiskTier& disk, std::function<Counts()> read_process)
    : disk_(disk), read_process_(std::move(read_process)), in_file_{.since = std::time(nullptr)} {
  const MutexLock lock(mutex_);
  reload();
  saver_ = every(kSaveInterval, [this] { save(); });
}

SavedCounts::~SavedCounts() {
  saver_ = {};
  save();
}

Counts SavedCounts::unsaved_in(Counts process) const {
  for (const auto& [name, value] : saved_.values) process.values[name] -= value;
  std::erase_if(process.values, [](const auto& count) { return count.second <= 0; });
  return process;
}

void SavedCounts::reload() try {
  const std::shared_ptr<CacheFile> file = disk_.current();
  if (Counts counts = file ? file->counts() : Counts(); counts.since != 0)
    in_file_ = std::move(counts);
} catch (const sql::Error&) {
  // The counts that were last read will do. The next request that meets this trouble reports it.
  return;
}

Counts SavedCounts::read() {
  const MutexLock lock(mutex_);
  if (!is_writing_) reload();
  Counts counts = in_file_;
  for (const auto& [name, value] : unsaved_in(read_process_()).values) counts.values[name] += value;
  return counts;
}

void SavedCounts::write_unsaved(const std::function<void(const Counts&)>& change) {
  const MutexLock writing(writer_mutex_);
  MutexLock lock(mutex_);
  Counts process = read_process_();
  const Counts unsaved = unsaved_in(process);
  is_writing_ = true;
  lock.unlock();
  try {
    change(unsaved);
  } catch (...) {
    const MutexLock again(mutex_);
    is_writing_ = false;
    throw;
  }
  lock.lock();
  is_writing_ = false;
  saved_ = std::move(process);
  reload();
}

void SavedCounts::save() try {
  const std::shared_ptr<CacheFile> file = disk_.current();
  if (!file || !file->writable()) return;
  write_unsaved([&](const Counts& unsaved) {
    if (!unsaved.values.empty()) file->add_counts(unsaved);
  });
} catch (const sql::Error&) {
  // The next save tries again.
  return;
}

Counts SavedCounts::zero() {
  Counts before = read();
  write_unsaved(
      [&](const Counts&) { disk_.administer(true, [](CacheFile& file) { file.zero_counts(); }); });
  return before;
}

}  // namespace kiln
