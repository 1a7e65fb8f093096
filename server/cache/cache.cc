#include "server/cache/cache.h"

#include "common/base/text.h"
#include "kiln/errors.h"
#include "server/cache/export_cpu.h"
#include "server/cache/history_key.h"
#include "server/support/log.h"

namespace kiln {
namespace {

// Looks for the entry of one key that describes one caller's files.
class Search {
 public:
  struct Tier {
    // How many entries to read at a time.
    size_t batch;
    std::function<std::vector<SealedEntry>(std::span<const std::string>)> read;
    std::function<bool(SealedEntry&)> load_chunks;
  };

  Search(const std::string& key, Inputs& inputs, const Tombstones& tombstones)
      : key_(key), inputs_(inputs), tombstones_(tombstones) {}

  bool accepts(const SharedEntry& entry) {
    if (entry->key != key_ || entry->retired || tombstones_.cover(*entry)) return false;
    if (inputs_.accepts(entry->outcome)) return true;
    rejected_.push_back(entry);
    return false;
  }

  // Returns the matching entry among `ids`. Only the first kMaxCompared entries are read in turn.
  // An older entry most likely looked up the same files as one of those, so its id can be computed
  // from the caller's files.
  std::optional<SealedEntry> among(std::vector<std::string> ids, const Tier& tier) {
    std::erase_if(ids, [&](const std::string& id) {
      return std::ranges::find(rejected_, id, &Entry::id) != rejected_.end();
    });
    const size_t compared = std::min(ids.size(), kMaxCompared);
    if (auto found = first_of(std::span(ids).first(compared), tier)) return found;
    const std::span older = std::span(ids).subspan(compared);
    std::vector<std::string> likely;
    for (size_t i = 0; i < rejected_.size() && !older.empty(); ++i) {
      for (std::string& id :
           possible_ids(key_, inputs_.refreshed(rejected_[i]->outcome.manifest))) {
        if (has(older, id) && !has(likely, id)) likely.push_back(std::move(id));
      }
    }
    return first_of(likely, tier);
  }

 private:
  std::optional<SealedEntry> first_of(std::span<const std::string> ids, const Tier& tier) {
    for (size_t at = 0; at < ids.size(); at += tier.batch) {
      for (SealedEntry& sealed :
           tier.read(ids.subspan(at, std::min(tier.batch, ids.size() - at)))) {
        if (accepts(sealed.entry) && tier.load_chunks(sealed)) return std::move(sealed);
      }
    }
    return std::nullopt;
  }

  const std::string& key_;
  Inputs& inputs_;
  const Tombstones& tombstones_;
  std::vector<SharedEntry> rejected_;
};

}  // namespace

Cache::Cache(const CacheOptions& options, Counters& counters)
    : trust_caller_entries_(options.trust_caller_entries),
      memory_(options.memory_bytes),
      shared_(options.shared, options.trust_caller_entries, counters, tombstones_,
              std::bind_front(&Cache::read_local, this)),
      warnings_(shared_) {
  disks_.push_back(
      std::make_unique<DiskTier>(options.file, options.file_bytes, true, counters, tombstones_));
  for (const fs::path& file : options.read_only_files) {
    warn_if_from_another_cpu(file, file.native());
    disks_.push_back(std::make_unique<DiskTier>(file, 0, false, counters));
  }
}

bool Cache::load_from_disk(DiskTier& tier, SealedEntry& sealed) {
  return loaded_.load(sealed, std::bind_front(&DiskTier::load_chunks, &tier));
}

bool Cache::load_from_shared(SealedEntry& sealed) {
  return loaded_.load(sealed, std::bind_front(&SharedTier::load_chunks, &shared_));
}

void Cache::mark_used(DiskTier& tier, const Entry& entry) {
  entry.last_hit = now_in_microseconds();
  for (const std::string* id : {&entry.id, &history_id_of(entry)}) {
    if (id->empty()) continue;
    tier.mark_used(*id);
    shared_.note_used(*id);
  }
}

SealedEntry Cache::read_local(const std::string& id, bool with_chunks) {
  for (const std::unique_ptr<DiskTier>& tier : disks_for(id)) {
    SealedEntry sealed = tier->read(id);
    if (!sealed.entry || tombstones_->cover(*sealed.entry)) continue;
    if (!with_chunks || tier->load_chunks(sealed)) return sealed;
  }
  // The disk may be full. Sealing a retired entry would bring it back into use.
  for (const SharedEntry& entry : memory_.find(group_of(id))) {
    if (entry->id != id || entry->retired || tombstones_->cover(*entry)) continue;
    if (SealedEntry sealed = seal(entry->key, entry->outcome); sealed.entry->id == id)
      return sealed;
  }
  return {};
}

std::span<const std::unique_ptr<DiskTier>> Cache::disks_for(std::string_view key_or_id) const {
  return std::span(disks_).first(
      is_caller_made(key_or_id) && !trust_caller_entries_ ? 1 : disks_.size());
}

Found Cache::find(const std::string& key, Inputs& inputs, Reach reach) {
  SharedTier::Budget budget = shared_.budget();
  return find(key, inputs, reach, budget);
}

Found Cache::find(const std::string& key, Inputs& inputs, SharedTier::Budget& budget) {
  return find(key, inputs, Reach::kShared, budget);
}

Found Cache::find(const std::string& key, Inputs& inputs, Reach reach, SharedTier::Budget& budget) {
  const std::string_view group = group_of(key);
  Search search(key, inputs, *tombstones_);
  for (const SharedEntry& entry : memory_.find(group)) {
    if (!search.accepts(entry)) continue;
    mark_used(disk(), *entry);
    return {entry, v1::MEMORY};
  }
  if (reach == Reach::kMemory) return {};

  for (const std::unique_ptr<DiskTier>& tier : disks_for(key)) {
    const auto read = [&](std::span<const std::string> ids) {
      std::vector<SealedEntry> entries;
      if (SealedEntry sealed = tier->read(ids[0]); sealed.entry)
        entries.push_back(std::move(sealed));
      return entries;
    };
    const auto found =
        search.among(tier->ids_in(group),
                     {1, read, std::bind_front(&Cache::load_from_disk, this, std::ref(*tier))});
    if (!found) continue;
    mark_used(*tier, *found->entry);
    memory_.put(found->entry);
    return {found->entry, v1::DISK};
  }
  if (reach == Reach::kDisk) return {};

  const auto read = [&](std::span<const std::string> ids) { return shared_.get(ids, budget); };
  const auto found =
      search.among(shared_.ids_in(group, budget),
                   {kMaxCompared, read, std::bind_front(&Cache::load_from_shared, this)});
  if (!found) return {};
  // The reader that loaded the chunks stores the entry here.
  if (!found->has_all_chunks()) return {found->entry, v1::REMOTE};
  // Writing a large entry now would delay the answer. If the delayed write is lost, the shared tier
  // still has the entry.
  if (!found->chunks.empty() && disk().put_later(*found)) {
    memory_.put(found->entry);
  } else {
    keep(*found);
  }
  mark_used(disk(), *found->entry);
  return {found->entry, v1::REMOTE};
}

SharedEntry Cache::find_by_id(const std::string& id) {
  for (const SharedEntry& entry : memory_.find(group_of(id))) {
    if (entry->id != id || tombstones_->cover(*entry)) continue;
    mark_used(disk(), *entry);
    return entry;
  }
  for (const std::unique_ptr<DiskTier>& tier : disks_for(id)) {
    SealedEntry sealed = tier->read(id);
    if (!sealed.entry || tombstones_->cover(*sealed.entry) || !load_from_disk(*tier, sealed))
      continue;
    mark_used(*tier, *sealed.entry);
    memory_.put(sealed.entry);
    return sealed.entry;
  }
  SharedTier::Budget budget = shared_.budget();
  std::vector<SealedEntry> found = shared_.get({&id, 1}, budget);
  if (found.empty() || tombstones_->cover(*found[0].entry) || !load_from_shared(found[0]))
    return nullptr;
  if (found[0].has_all_chunks()) keep(found[0]);
  mark_used(disk(), *found[0].entry);
  return found[0].entry;
}

SealedEntry Cache::inspect(const std::string& id, bool with_chunks) {
  if (SealedEntry sealed = read_local(id, with_chunks); sealed.entry) return sealed;
  // A request's short budget would make a slow tier look as if it lacked the entry.
  SharedTier::Budget budget = 10 * shared_.budget();
  std::vector<SealedEntry> found = shared_.get({&id, 1}, budget);
  if (found.empty() || tombstones_->cover(*found[0].entry) ||
      (with_chunks && !shared_.load_chunks(found[0]))) {
    return {};
  }
  return std::move(found[0]);
}

SharedEntry Cache::peek(const std::string& key, Reach reach) {
  for (const SharedEntry& entry : memory_.find(group_of(key))) {
    if (entry->key == key && !tombstones_->cover(*entry)) return entry;
  }
  const std::array<std::string, 2> ids = possible_ids(key, {});
  for (const std::string& id : ids) {
    if (SharedEntry entry = read_local(id, false).entry) return entry;
  }
  if (reach != Reach::kShared) return nullptr;
  SharedTier::Budget budget = shared_.budget();
  const std::vector<SealedEntry> found = shared_.get(ids, budget);
  return found.empty() ? nullptr : found[0].entry;
}

bool Cache::visit_all(const std::string& key, const std::function<void(const Entry&)>& visit) {
  const std::string_view group = group_of(key);
  std::set<std::string> seen;
  const auto take = [&](const Entry& entry) {
    if (seen.insert(entry.id).second && entry.key == key && !tombstones_->cover(entry))
      visit(entry);
  };
  for (const SharedEntry& entry : memory_.find(group)) take(*entry);
  for (const std::unique_ptr<DiskTier>& tier : disks_for(key)) {
    for (const std::string& id : tier->ids_in(group)) {
      if (seen.contains(id)) continue;
      if (SealedEntry sealed = tier->read(id); sealed.entry && tier->load_chunks(sealed))
        take(*sealed.entry);
    }
  }

  SharedTier::Budget budget = shared_.budget();
  std::vector<std::string> ids = shared_.ids_in(group, budget);
  ids.resize(std::min(ids.size(), kMaxInGroup));
  std::erase_if(ids, [&](const std::string& id) { return seen.contains(id); });
  for (size_t at = 0; at < ids.size(); at += kMaxCompared) {
    const size_t count = std::min(kMaxCompared, ids.size() - at);
    for (SealedEntry& sealed : shared_.get(std::span(ids).subspan(at, count), budget)) {
      if (!sealed.chunks.empty() && budget <= Seconds(0)) return false;
      const Clock::time_point asked = Clock::now();
      const bool is_whole = sealed.chunks.empty() || shared_.load_chunks(sealed);
      budget -= Clock::now() - asked;
      if (!is_whole) continue;
      keep(sealed);
      take(*sealed.entry);
    }
  }
  return budget > Seconds(0) && !shared_.is_down();
}

void Cache::log_replacement(const std::string& key, std::string_view writer, Reach reach) {
  const SharedEntry old = peek(key, reach);
  if (!old) return;
  // Release 1.1 did not store the writer.
  const auto or_unknown = [](std::string_view name) { return name.empty() ? "unknown" : name; };
  (old->outcome.writer == writer ? log::info : log::warn)(
      "replaced an entry", {{"id", to_hex(old->id)},
                            {"name", old->outcome.name},
                            {"old_writer", or_unknown(old->outcome.writer)},
                            {"new_writer", or_unknown(writer)}});
}

std::optional<Manifest> Cache::newest_manifest(const std::string& key, Reach reach) {
  if (const auto in_memory = memory_.find(group_of(key)); !in_memory.empty())
    return in_memory[0]->outcome.manifest;
  if (reach == Reach::kMemory) return std::nullopt;
  for (const std::unique_ptr<DiskTier>& tier : disks_for(key)) {
    for (const std::string& id : tier->ids_in(group_of(key))) {
      if (const SharedEntry entry = tier->read(id).entry) return entry->outcome.manifest;
    }
  }
  return std::nullopt;
}

SharedEntry Cache::store(const std::string& key, Outcome outcome, SharedTier::Lease lease) {
  // A new entry is later than every prune of its id or tool, even if a faster clock timed it.
  outcome.made_at = std::max(now_in_microseconds(),
                             tombstones_->pruned_at(tombstone_id_for_tool(outcome.tool)) + 1);
  for (const std::string& id : possible_ids(key, outcome.manifest))
    outcome.made_at = std::max(outcome.made_at, tombstones_->pruned_at(id) + 1);
  SealedEntry sealed = seal(key, std::move(outcome));
  SharedEntry entry = sealed.entry;
  if (entry->outcome.reuse == Outcome::Reuse::kStore) {
    using enum StorageWarnings::DiskResult;
    const std::optional<std::vector<std::string>> evicted = keep(sealed);
    warnings_.note_stored(key, !evicted                   ? kUnwritable
                               : has(*evicted, entry->id) ? kTooLarge
                                                          : kWritten);
    shared_.put_later(std::move(sealed), std::move(lease));
  }
  return entry;
}

std::optional<std::vector<std::string>> Cache::keep(const SealedEntry& sealed) {
  if (tombstones_->cover(*sealed.entry)) return std::vector{sealed.entry->id};
  // The memory tier is meant for hits, so it holds a history entry only if the disk cannot be
  // written.
  const bool is_for_hits = !is_history(sealed.entry->id);
  if (is_for_hits) memory_.put(sealed.entry);
  std::optional<std::vector<std::string>> evicted = disk().put(sealed);
  if (!is_for_hits && !evicted) memory_.put(sealed.entry);
  for (const std::string& id : evicted.value_or(std::vector<std::string>())) {
    if (id != sealed.entry->id) memory_.erase(id);
  }
  return evicted;
}

void Cache::plan_tombstones(const std::string& id, PruneTimes& times) {
  SharedTier::Budget budget = shared_.budget();
  std::vector<SealedEntry> copies = shared_.get({&id, 1}, budget);
  copies.push_back(read_local(id, false));
  std::erase_if(copies, [](const SealedEntry& copy) { return !copy.entry; });
  int64_t time = now_in_microseconds();
  for (const SealedEntry& copy : copies) time = std::max(time, copy.entry->outcome.made_at);
  times[id] = time;
  if (copies.empty()) return;
  // The same result may be stored under the id of another release too, and would then answer.
  const Entry& entry = *copies[0].entry;
  for (const std::string& other : possible_ids(entry.key, entry.outcome.manifest)) {
    if (times.contains(other)) continue;
    if (const SharedEntry twin = inspect(other, false).entry)
      times[other] = std::max(time, twin->outcome.made_at);
  }
}

int64_t Cache::time_for_tool_tombstone(const std::string& tool) {
  int64_t time = now_in_microseconds();
  disk().administer(false,
                    [&](CacheFile& file) { time = std::max(time, file.newest_by_tool()[tool]); });
  return time;
}

v1::CacheReport Cache::evict(const std::vector<std::string>& ids,
                             const std::vector<std::string>& tools) {
  PruneTimes times;
  for (const std::string& id : ids) plan_tombstones(id, times);
  for (const std::string& tool : tools)
    times[tombstone_id_for_tool(tool)] = time_for_tool_tombstone(tool);
  v1::CacheReport removed;
  std::exception_ptr file_problem;
  try {
    disk().administer(true, [&](CacheFile& file) { removed = file.add_tombstones(times); });
  } catch (const ServiceError&) {
    // The entries must still stop answering, here and elsewhere.
    file_problem = std::current_exception();
  }
  tombstones_->add(times);
  bool reached_shared = true;
  for (const auto& [id, time] : times) {
    memory_.erase(id);
    if (!shared_.prune(id)) reached_shared = false;
  }
  if (file_problem) std::rethrow_exception(file_problem);
  if (!reached_shared) {
    throw ServiceError(
        StatusCode::kAborted,
        "the shared tier could not be changed, so other replicas may still answer "
        "from the pruned entries; this daemon no longer uses them, and keeps retrying the change");
  }
  return removed;
}

v1::CacheReport Cache::prune(uint64_t max_bytes, Seconds max_age) {
  const int64_t now = now_in_microseconds();
  const double max_microseconds = std::min(max_age.count() * 1e6, static_cast<double>(now));
  v1::CacheReport removed = disk().prune(max_bytes, now - static_cast<int64_t>(max_microseconds));
  memory_.clear();
  if (!shared_.follow_local_prune(max_bytes, max_age)) {
    throw ServiceError(StatusCode::kAborted,
                       "the cache's folder on the network could not be pruned; the daemon's log "
                       "says why");
  }
  return removed;
}

}  // namespace kiln
