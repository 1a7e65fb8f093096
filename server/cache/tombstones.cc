#include "server/cache/tombstones.h"

#include "common/base/text.h"

namespace kiln {
namespace {

int64_t prune_time_in(const PruneTimes& times, const std::string& id) {
  const auto found = times.find(id);
  return found == times.end() ? -1 : found->second;
}

}  // namespace

std::string tombstone_id_for_tool(std::string_view tool) {
  std::string id(tool);
  id.resize(kDigestBytes, '\0');
  return id;
}

// The chance that a digest has only such bytes is below 2 to the power of -64.
std::string tool_in_tombstone_id(std::string_view id) {
  const std::string_view name = id.substr(0, id.find_last_not_of('\0') + 1);
  const auto is_in_names = [](char c) { return is_identifier_char(c) || c == '-'; };
  return std::string(std::ranges::all_of(name, is_in_names) ? name : "");
}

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
  const MutexLock lock(mutex_);
  if (times_.empty()) return false;
  const int64_t made_at = entry.outcome.made_at;
  if (made_at <= prune_time_in(times_, entry.id)) return true;
  // A tool's history stays, so that the next miss can say that its entry was removed.
  return !entry.outcome.tool.empty() && !is_history(entry.id) &&
         made_at <= prune_time_in(times_, tombstone_id_for_tool(entry.outcome.tool));
}

std::vector<std::string> Tombstones::tools() const {
  std::vector<std::string> tools;
  const MutexLock lock(mutex_);
  for (const auto& [id, time] : times_) {
    if (std::string tool = tool_in_tombstone_id(id); !tool.empty())
      tools.push_back(std::move(tool));
  }
  return tools;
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
