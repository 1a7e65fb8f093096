#include "server/cache/shared/shared_tier.h"

#include "common/base/digest.h"
#include "common/base/text.h"
#include "server/cache/shared/stored_files.h"

namespace kiln {
namespace {

// The timeout of each write. It can be long, since no request waits for a write.
constexpr Seconds kUploadTimeout{10};

// When Redis is full, it evicts the keys that have gone longest without being touched.
constexpr Seconds kLongestBetweenTouches{600};

// An empty record whose name is this prefix and a tool's name says that the tier has held entries
// of that tool.
constexpr std::string_view kToolRecord = "tool-";

using Texts = std::vector<std::string>;

}  // namespace

SharedTier::SharedTier(const SharedOptions& options, bool trust_caller_entries, Counters& counters,
                       std::shared_ptr<Tombstones> tombstones, ReadLocal read_local)
    : timeout_(options.timeout),
      counters_(counters),
      is_automatic_(options.is_automatic),
      store_(options, counters),
      state_(std::make_shared<TierState>(options, trust_caller_entries, std::move(tombstones))),
      read_local_(std::move(read_local)),
      leases_(store_, timeout_) {
  if (!store_.exists()) return;
  keeper_.emplace(options, store_, state_, leases_);
  expiry_refresher_.emplace(
      std::min(options.max_age.value_or(kDefaultRemoteMaxAge) / 4, kLongestBetweenTouches),
      std::bind_front(&SharedTier::refresh, this));
  uploads_.emplace(kUploadTimeout);
}

SharedTier::~SharedTier() {
  // The keeper stops last, so that the uploads' leases are renewed while they drain.
  uploads_.reset();
  expiry_refresher_.reset();
  keeper_.reset();
}

bool SharedTier::excludes(std::string_view key_or_id) const {
  return is_caller_made(key_or_id) && state_->caller_entries != TierState::Trust::kShared;
}

std::vector<std::string> SharedTier::ids_in(std::string_view group, Budget& budget) {
  std::vector<std::string> ids;
  if (excludes(group)) return ids;
  const std::optional<Texts> listed = store_.attempt<Texts>(
      budget, [hex = to_hex(group)](SharedStore& store) { return store.ids_in(hex); });
  for (const std::string& hex : listed.value_or(Texts())) {
    std::optional<std::string> id = from_hex(hex);
    if (id && id->size() == kDigestBytes && id->starts_with(group)) ids.push_back(std::move(*id));
  }
  return ids;
}

std::optional<Texts> SharedTier::ids_starting_with(const std::string& hex_prefix) {
  if (!exists()) return Texts();
  Budget budget = std::max(timeout_, kUploadTimeout);
  return store_.attempt<Texts>(budget, [hex_prefix](SharedStore& store) {
    Texts ids;
    for (const std::string& hex : store.ids_starting_with(hex_prefix)) {
      if (is_lower_hex(hex, 2 * kDigestBytes)) ids.push_back(*from_hex(hex));
    }
    return ids;
  });
}

std::optional<Texts> SharedTier::caller_tools() {
  if (!exists()) return Texts();
  Budget budget = std::max(timeout_, kUploadTimeout);
  return store_.attempt<Texts>(budget, [](SharedStore& store) {
    Texts tools;
    for (const std::string& record : store.record_names()) {
      if (std::string_view name = record; consume(name, kToolRecord)) tools.emplace_back(name);
    }
    return tools;
  });
}

void SharedTier::record_caller_tool(const std::string& tool) {
  // An imported entry can claim any name, and this one becomes part of a path.
  if (tool.empty() || tool_in_tombstone_id(tombstone_id_for_tool(tool)) != tool) return;
  if (const MutexLock lock(tools_mutex_); recorded_tools_.contains(tool)) return;
  Budget budget = std::max(timeout_, kUploadTimeout);
  const auto record = [name = std::string(kToolRecord) + tool](SharedStore& store) {
    store.put_record(name, "");
    return true;
  };
  if (!store_.attempt<bool>(budget, record)) return;
  const MutexLock lock(tools_mutex_);
  recorded_tools_.insert(tool);
}

std::vector<SealedEntry> SharedTier::get(std::span<const std::string> ids, Budget& budget) {
  std::vector<SealedEntry> entries;
  if (std::ranges::any_of(ids, std::bind_front(&SharedTier::excludes, this))) return entries;
  Texts in_hex;
  for (const std::string& id : ids) in_hex.push_back(to_hex(id));
  std::optional<Texts> found =
      store_.attempt<Texts>(budget, [in_hex](SharedStore& store) { return store.get(in_hex); });
  if (!found) return entries;
  for (std::string& bytes : *found) {
    if (SealedEntry sealed = unseal(std::move(bytes)); sealed.entry && has(ids, sealed.entry->id)) {
      entries.push_back(std::move(sealed));
    } else if (!is_of_later_format(sealed.bytes)) {
      ++counters_.damaged_entries;
    }
  }
  return entries;
}

bool SharedTier::load_chunks(SealedEntry& sealed) {
  // Chunks are fetched in parallel, to overlap their round trips. They share the bandwidth, so each
  // timeout is multiplied by the number of parallel fetches.
  constexpr size_t kChunksAtOnce = 16;
  const size_t width = std::min(kChunksAtOnce, sealed.chunks.size());
  const auto fetch = [&](const std::string& digest) {
    Budget budget = timeout_ * width;
    return store_
        .attempt<std::optional<std::string>>(
            budget, [hex = to_hex(digest)](SharedStore& store) { return store.get_chunk(hex); })
        .value_or(std::nullopt);
  };
  const Loaded loaded = kiln::load_chunks(sealed, fetch, width);
  if (loaded == Loaded::kDamaged) ++counters_.damaged_entries;
  return loaded == Loaded::kWhole;
}

void SharedTier::put_later(SealedEntry sealed, Lease lease) {
  if (!uploads_) return;
  if (excludes(sealed.entry->id)) {
    if (state_->caller_entries == TierState::Trust::kNotYetKnown)
      expiry_refresher_->note_missed(sealed.entry->id);
    return;
  }
  const auto kept = std::make_shared<const SealedEntry>(std::move(sealed));
  auto upload = [this, kept, lease = std::move(lease)] {
    // A replica that may only read still offers each new entry once, since that shows when it has
    // been given the permission.
    if (!put(kept) && !store_.is_read_only()) expiry_refresher_->note_missed(kept->entry->id);
  };
  // Moved, so that the lease is released by the upload's thread and not by the request's.
  if (!uploads_->add(kept->entry->id, kept->stored_bytes() + kept->entry->memory_bytes(),
                     std::move(upload)))
    expiry_refresher_->note_missed(kept->entry->id);
}

size_t SharedTier::pending_uploads() {
  if (!uploads_) return 0;
  Texts ids = uploads_->ids();
  for (std::string& id : expiry_refresher_->missed()) ids.push_back(std::move(id));
  const auto entries = static_cast<size_t>(std::ranges::count_if(ids, std::not_fn(is_history)));
  return ids.empty() ? 0 : std::max<size_t>(entries, 1);
}

void SharedTier::note_used(const std::string& id) {
  if (!expiry_refresher_) return;
  keeper_->note_used();
  if (!excludes(id)) expiry_refresher_->note_used(id);
}

bool SharedTier::put(const std::shared_ptr<const SealedEntry>& sealed) {
  if (state_->prunes.tombstones().cover(*sealed->entry)) return true;
  const auto write = [&](const GuardedStore::Operation<bool>& operation) {
    Budget budget = std::max(timeout_, kUploadTimeout);
    return store_.attempt(budget, operation).has_value();
  };
  // The entry comes last, so that whoever finds it finds its chunks.
  for (const Chunk& chunk : sealed->chunks) {
    const bool written = write([sealed, &chunk](SharedStore& store) {
      store.put_chunk(to_hex(chunk.digest), chunk.bytes);
      return true;
    });
    if (!written) return false;
  }
  const bool written = write([sealed](SharedStore& store) {
    store.put(to_hex(sealed->entry->id), sealed->bytes);
    return true;
  });
  if (!written) return false;
  store_.mark_writable();
  state_->limits.count_written(sealed->stored_bytes());
  if (is_caller_made(sealed->entry->id)) record_caller_tool(sealed->entry->outcome.tool);
  erase_if_pruned(sealed->entry);
  return true;
}

std::optional<bool> SharedTier::erase_if_pruned(const SharedEntry& entry) {
  Budget budget = std::max(timeout_, kUploadTimeout);
  return store_.attempt<bool>(budget, [state = state_, entry](SharedStore& store) {
    return state->prunes.erase_if_pruned(store, *entry);
  });
}

bool SharedTier::refresh(const std::string& id, bool was_missed) {
  if (store_.is_read_only()) return true;
  if (store_.is_down()) return false;
  if (excludes(id)) return state_->caller_entries != TierState::Trust::kNotYetKnown;
  const SealedEntry local = read_local_(id, false);
  const auto touch = [&](bool (SharedStore::*method)(const std::string&), const std::string& name) {
    Budget budget = std::max(timeout_, kUploadTimeout);
    return store_.attempt<bool>(
        budget, [method, hex = to_hex(name)](SharedStore& store) { return (store.*method)(hex); });
  };
  // A hit does not fetch its entry's history, which must stay in the tier all the same.
  if (!local.entry) return !is_history(id) || touch(&SharedStore::touch, id).has_value();
  // What the tier holds under a missed entry's id is an older copy, which may have been pruned.
  std::optional<bool> is_there = was_missed ? false : touch(&SharedStore::touch, id);
  for (size_t i = 0; i < local.chunks.size() && is_there == true; ++i)
    is_there = touch(&SharedStore::touch_chunk, local.chunks[i].digest);
  if (!is_there) return false;
  // An entry that is not there was either pruned or lost, and only the tombstones can tell which.
  const std::optional<bool> is_pruned = erase_if_pruned(local.entry);
  if (!is_pruned) return false;
  if (*is_pruned || *is_there) return true;
  const auto whole = std::make_shared<const SealedEntry>(read_local_(id, true));
  return !whole->entry || put(whole);
}

bool SharedTier::prune(const std::string& id) {
  if (!uploads_) return true;
  uploads_->cancel(id);
  expiry_refresher_->cancel(id);
  Budget budget = std::max(timeout_, kUploadTimeout);
  const auto write = [state = state_, id](SharedStore& store) {
    state->prunes.write(store, id);
    return true;
  };
  return store_.attempt<bool>(budget, write).has_value();
}

bool SharedTier::follow_local_prune(uint64_t max_bytes, Seconds max_age) {
  if (!uploads_) return true;
  for (const std::string& id : uploads_->ids()) {
    if (!read_local_(id, false).entry) uploads_->cancel(id);
  }
  if (!is_automatic_) return true;
  // An admin waits for this, and a full folder on a network takes minutes to empty.
  Budget budget = std::chrono::minutes(10);
  const auto remove = [max_bytes, max_age](SharedStore& store) {
    remove_files_beyond(store, list_kilns_files(store), max_bytes, max_age);
    return true;
  };
  return store_.attempt<bool>(budget, remove).has_value();
}

bool SharedTier::is_leased_elsewhere(std::string_view key, std::string_view caller,
                                     Budget& budget) {
  return !excludes(key) && leases_.is_held_elsewhere(key, caller, budget);
}

std::string SharedTier::caller_with_lease(std::string_view key) {
  return excludes(key) ? "" : leases_.caller_of(key);
}

SharedTier::Lease SharedTier::try_lease(std::string_view key, std::string_view caller,
                                        Budget& budget) {
  return excludes(key) ? Leases::unshared() : leases_.try_take(key, caller, budget);
}

void SharedTier::post_empty_result(std::string_view key) {
  if (!excludes(key)) leases_.post_empty_result(key);
}

std::string SharedTier::empty_result_notice(std::string_view key, Budget& budget) {
  return excludes(key) ? "" : leases_.empty_result_notice(key, budget);
}

}  // namespace kiln
