#include "server/cache/cache.h"

#include "common/base/digest.h"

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

}  // namespace

Cache::Cache(const CacheOptions& options, const Limits& limits, Counters& counters)
    : limits_(limits), memory_(options.memory_bytes), shared_(options.shared, counters) {
  disks_.push_back(std::make_unique<DiskTier>(options.file, options.file_bytes, true, counters));
  for (const fs::path& file : options.read_only_files) {
    disks_.push_back(std::make_unique<DiskTier>(file, 0, false, counters));
  }
}

Found Cache::find(const std::string& key, FileView& files, Reach reach) {
  const auto describes = [&](const Entry& entry) {
    return entry.request_key == key && files.matches(entry.manifest);
  };
  return find(group_of(key), describes, reach);
}

Found Cache::find(std::string_view group, const std::function<bool(const Entry&)>& wanted,
                  Reach reach) {
  const std::vector<SharedEntry> in_memory = memory_.find(group);
  for (const SharedEntry& entry : in_memory) {
    if (!wanted(*entry)) continue;
    disk().mark_used(entry->id);
    return {entry, v1::MEMORY};
  }
  if (reach == Reach::kMemory) return {};

  for (const std::unique_ptr<DiskTier>& tier : disks_) {
    for (const std::string& id : tier->ids_in(group)) {
      if (std::ranges::find(in_memory, id, &Entry::id) != in_memory.end()) continue;
      const SharedEntry entry = tier->read(id);
      if (!entry || !wanted(*entry)) continue;
      tier->mark_used(id);
      memory_.put(entry);
      return {entry, v1::DISK};
    }
  }
  if (reach == Reach::kDisk) return {};

  for (const SealedEntry& sealed : shared_.find(group)) {
    if (!wanted(*sealed.entry)) continue;
    keep(sealed);
    return {sealed.entry, v1::REMOTE};
  }
  return {};
}

bool Cache::keep(const SealedEntry& sealed) {
  memory_.put(sealed.entry);
  const std::optional<std::vector<std::string>> evicted = disk().put(sealed);
  if (!evicted) return false;
  for (const std::string& id : *evicted) {
    if (id != sealed.entry->id) memory_.erase(id);
  }
  return true;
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
        Found found = lead(plan, files, seat, compile);
        seat.succeed(found.entry);
        return found;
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

Found Cache::lead(const Plan& plan, FileView& files, const Demand& demand, const Compile& compile) {
  constexpr Seconds kLongestPause{0.2};
  SharedTier::Lease lease(shared_, plan.key);
  const Clock::time_point start = Clock::now();
  while (true) {
    const bool ours = lease.try_take();
    // After the lease, since its last holder stores the entry before letting go.
    if (Found found = find(plan.key, files, Reach::kShared); found.entry) return found;
    const Seconds waited = Clock::now() - start;
    if (ours || waited.count() > limits_.compile_seconds) break;
    std::this_thread::sleep_for(std::clamp<Seconds>(waited / 8, Demand::kPoll, kLongestPause));
    demand.throw_if_abandoned();
  }

  Compiled compiled = compile(demand);
  const bool repeatable = compiled.repeatable;
  const SealedEntry sealed = seal(plan, std::move(compiled));
  if (repeatable) {
    keep(sealed);
    shared_.put(sealed);
  }
  return {sealed.entry, v1::COMPILED};
}

}  // namespace kiln
