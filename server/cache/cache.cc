#include "server/cache/cache.h"

#include "common/base/digest.h"
#include "common/base/text.h"

namespace kiln {
namespace {

// These would befall every waiter in turn, unless the leader's own files had a part in them.
bool befalls_all(const v1::Error& error) {
  return error.code() == v1::COMPILE_TIMED_OUT || error.code() == v1::COMPILE_OUT_OF_MEMORY ||
         error.code() == v1::COMPILER_CRASHED;
}

// Callers whose files differ from an entry's in the same way share a compile, and others run
// beside them.
std::string diverged_key(const std::string& key, const Entry& other, FileView& files) {
  Hasher hasher;
  hasher.add("after", key);
  for (const FileFacts& facts : files.facts(other.manifest)) hasher.add("file", facts.sha256);
  return hasher.finish();
}

// Looks for the entry of one key that describes one caller's files.
class Search {
 public:
  using Read = std::function<std::vector<SealedEntry>(std::span<const std::string>)>;

  Search(const std::string& key, FileView& files, bool ignore_unmarked)
      : key_(key), files_(files), ignore_unmarked_(ignore_unmarked) {}

  bool accepts(const SharedEntry& entry) {
    if (entry->request_key != key_ || (ignore_unmarked_ && !entry->marked)) return false;
    if (files_.matches(entry->manifest)) return true;
    rejected_.push_back(entry);
    return false;
  }

  // Reads the first of `ids`, `batch` at a time. An older entry most likely made the same look-ups
  // as one of those, and then its id follows from the files.
  std::optional<SealedEntry> among(std::vector<std::string> ids, size_t batch, const Read& read) {
    std::erase_if(ids, [&](const std::string& id) {
      return std::ranges::find(rejected_, id, &Entry::id) != rejected_.end();
    });
    const size_t compared = std::min(ids.size(), kMostCompared);
    if (auto found = first_of(std::span(ids).first(compared), batch, read)) return found;
    const std::span older = std::span(ids).subspan(compared);
    std::vector<std::string> likely;
    for (size_t i = 0; i < rejected_.size() && !older.empty(); ++i) {
      std::string id = id_of(key_, files_.refreshed(rejected_[i]->manifest));
      if (has(older, id) && !has(likely, id)) likely.push_back(std::move(id));
    }
    return first_of(likely, batch, read);
  }

 private:
  std::optional<SealedEntry> first_of(std::span<const std::string> ids, size_t batch,
                                      const Read& read) {
    for (size_t at = 0; at < ids.size(); at += batch) {
      for (SealedEntry& sealed : read(ids.subspan(at, std::min(batch, ids.size() - at)))) {
        if (accepts(sealed.entry)) return std::move(sealed);
      }
    }
    return std::nullopt;
  }

  const std::string& key_;
  FileView& files_;
  const bool ignore_unmarked_;
  std::vector<SharedEntry> rejected_;
};

}  // namespace

Cache::Cache(const CacheOptions& options, const Limits& limits, Counters& counters)
    : limits_(limits),
      ignore_unmarked_(options.ignore_unmarked),
      memory_(options.memory_bytes),
      shared_(options.shared, counters) {
  disks_.push_back(std::make_unique<DiskTier>(options.file, options.file_bytes, true, counters));
  for (const fs::path& file : options.read_only_files) {
    disks_.push_back(std::make_unique<DiskTier>(file, 0, false, counters));
  }
}

Found Cache::find(const std::string& key, FileView& files, Reach reach) {
  SharedTier::Budget budget = shared_.budget();
  return find(key, files, reach, budget);
}

Found Cache::find(const std::string& key, FileView& files, Reach reach,
                  SharedTier::Budget& budget) {
  const std::string_view group = group_of(key);
  Search search(key, files, ignore_unmarked_);
  for (const SharedEntry& entry : memory_.find(group)) {
    if (!search.accepts(entry)) continue;
    disk().mark_used(entry->id);
    return {entry, v1::MEMORY};
  }
  if (reach == Reach::kMemory) return {};

  for (const std::unique_ptr<DiskTier>& tier : disks_) {
    const auto found = search.among(tier->ids_in(group), 1, [&](std::span<const std::string> ids) {
      const SharedEntry entry = tier->read(ids[0]);
      return std::vector<SealedEntry>(entry ? 1 : 0, {entry});
    });
    if (!found) continue;
    tier->mark_used(found->entry->id);
    memory_.put(found->entry);
    return {found->entry, v1::DISK};
  }
  if (reach == Reach::kDisk) return {};

  const auto found =
      search.among(shared_.ids_in(group, budget), kMostCompared,
                   [&](std::span<const std::string> ids) { return shared_.get(ids, budget); });
  if (!found) return {};
  keep(*found);
  return {found->entry, v1::REMOTE};
}

SharedEntry Cache::find_by_id(const std::string& id) {
  for (const SharedEntry& entry : memory_.find(group_of(id))) {
    if (entry->id != id) continue;
    disk().mark_used(id);
    return entry;
  }
  for (const std::unique_ptr<DiskTier>& tier : disks_) {
    SharedEntry entry = tier->read(id);
    if (!entry) continue;
    tier->mark_used(id);
    memory_.put(entry);
    return entry;
  }
  SharedTier::Budget budget = shared_.budget();
  const std::vector<SealedEntry> found = shared_.get({&id, 1}, budget);
  if (found.empty()) return nullptr;
  keep(found[0]);
  return found[0].entry;
}

SharedEntry Cache::newest_local(const std::string& key) {
  if (const auto in_memory = memory_.find(group_of(key)); !in_memory.empty()) return in_memory[0];
  for (const std::unique_ptr<DiskTier>& tier : disks_) {
    if (const auto ids = tier->ids_in(group_of(key)); !ids.empty()) return tier->read(ids[0]);
  }
  return nullptr;
}

std::optional<std::vector<std::string>> Cache::keep(const SealedEntry& sealed) {
  memory_.put(sealed.entry);
  std::optional<std::vector<std::string>> evicted = disk().put(sealed);
  for (const std::string& id : evicted.value_or(std::vector<std::string>())) {
    if (id != sealed.entry->id) memory_.erase(id);
  }
  return evicted;
}

v1::CacheReport Cache::evict(const std::vector<std::string>& ids) {
  bool left_in_shared = false;
  for (const std::string& id : ids) {
    SharedTier::Budget budget = shared_.budget();
    if (!shared_.erase(id, budget)) left_in_shared = true;
    for (const std::unique_ptr<DiskTier>& tier : disks_) tier->hide(id);
    memory_.erase(id);
  }
  v1::CacheReport removed;
  disk().administer(true, [&](CacheFile& file) { removed = file.erase(ids); });
  if (left_in_shared)
    throw ServiceError(StatusCode::kAborted, "the shared cache could not be changed");
  return removed;
}

Found Cache::compile_once(const Plan& plan, FileView& files, const Demand& demand,
                          const Compile& compile) {
  for (std::string key = plan.key;;) {
    demand.throw_if_abandoned();
    Flights::Seat seat(flights_, key, demand);
    // An entry may have come since the miss, and those who diverged from it be under way already.
    const std::vector<SharedEntry> known =
        key == plan.key ? memory_.find(group_of(key)) : std::vector<SharedEntry>();
    if (seat.leads() && !known.empty()) {
      key = diverged_key(plan.key, *known[0], files);
      continue;
    }
    if (seat.leads()) {
      try {
        return lead(plan, files, seat, compile);
      } catch (const Refusal& refusal) {
        if (befalls_all(refusal.error()) && !files.reached_caller()) seat.fail(refusal.error());
        throw;
      }
    }
    const SharedEntry entry = seat.wait();
    if (!entry) continue;
    if (files.matches(entry->manifest)) return {entry, v1::JOINED};
    const std::string diverged = diverged_key(plan.key, *entry, files);
    key = diverged != key ? diverged : diverged_key(key, *entry, files);
  }
}

Found Cache::lead(const Plan& plan, FileView& files, Flights::Seat& seat, const Compile& compile) {
  constexpr Seconds kLongestPause{0.2};
  SharedTier::Budget budget = shared_.budget();
  SharedTier::Lease lease(shared_, plan.key, budget);
  const Clock::time_point start = Clock::now();
  while (true) {
    const bool ours = lease.try_take();
    // After the lease, since its last holder stores the entry before letting go.
    if (Found found = find(plan.key, files, Reach::kShared, budget); found.entry) {
      seat.succeed(found.entry);
      return found;
    }
    const Seconds waited = Clock::now() - start;
    if (ours || waited.count() > limits_.compile_seconds) break;
    std::this_thread::sleep_for(std::clamp<Seconds>(waited / 8, Demand::kPoll, kLongestPause));
    seat.throw_if_abandoned();
    // This wait is for another replica's compile, not for the tier.
    budget = shared_.budget();
  }

  Compiled compiled = compile(seat);
  const bool consistent = compiled.consistent;
  const std::string not_cached_reason = compiled.reasons.not_cached;
  const SealedEntry sealed = seal(plan, std::move(compiled));
  if (not_cached_reason.empty()) {
    keep(sealed);
    shared_.put(sealed, budget);
  }
  // Otherwise its manifest could match a waiter's files although its binary does not.
  if (consistent) seat.succeed(sealed.entry);
  return {sealed.entry, v1::COMPILED, not_cached_reason};
}

}  // namespace kiln
