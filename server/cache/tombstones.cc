#include "server/cache/tombstones.h"

#include <algorithm>

namespace kiln {
namespace {

int64_t prune_time_in(const PruneTimes& times, const std::string& id) {
  const auto found = times.find(id);
  return found == times.end() ? -1 : found->second;
}

}  // namespace

void Tombstones::add(const PruneTimes& times) {
  const MutexLock lock(mutex_);
  for (const auto& [id, stored_time] : times) {
    // This leaves room for a later entry, whatever a damaged record says.
    const int64_t time = std::min(stored_time, INT64_MAX - 1);
    if (time <= prune_time_in(times_, id)) continue;
    times_[id] = time;
    ++revision_;
  }
}

bool Tombstones::cover(const Entry& entry) const {
  return entry.outcome.made_at <= pruned_at(entry.id);
}

int64_t Tombstones::pruned_at(const std::string& id) const {
  const MutexLock lock(mutex_);
  return prune_time_in(times_, id);
}

PruneTimes Tombstones::missing_from(const PruneTimes& stored) const {
  PruneTimes missing;
  const MutexLock lock(mutex_);
  for (const auto& [id, time] : times_) {
    if (time > prune_time_in(stored, id)) missing.emplace(id, time);
  }
  return missing;
}

uint64_t Tombstones::revision() const {
  const MutexLock lock(mutex_);
  return revision_;
}

}  // namespace kiln
