#include "server/cache/shared/shared_tier.h"

#include "common/base/check.h"
#include "common/base/digest.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "server/support/log.h"

namespace kiln {
namespace {

std::shared_ptr<SharedStore> make_store(const SharedOptions& options) {
  const std::string& url = options.url;
  if (url.empty()) return nullptr;
  if (url.starts_with("file://")) return make_folder_store(options);
  if (url.starts_with("redis://") || url.starts_with("rediss://")) return make_redis_store(options);
  if (url.starts_with("s3://")) return make_s3_store(options);
  throw std::runtime_error("--remote-cache must start with redis://, rediss://, s3:// or file://");
}

// For each write, since no request waits for it.
constexpr Seconds kUploadTimeout{10};

// Redis, when it is full, evicts what has gone longest without one.
constexpr Seconds kLongestBetweenTouches{600};

using Texts = std::vector<std::string>;

bool is_idle(const std::future<bool>& task) {
  return !task.valid() || task.wait_for(Seconds(0)) == std::future_status::ready;
}

}  // namespace

// On a thread of its own, since neither a name look-up nor a hung NFS mount can be interrupted.
template <class Result>
std::future<Result> SharedTier::start(Operation<Result> operation) {
  std::packaged_task<Result()> task(
      [store = store_, run = std::move(operation)] { return run(*store); });
  std::future<Result> result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

template <class Result>
std::optional<Result> SharedTier::attempt(Budget& budget, Operation<Result> operation) {
  if (!store_ || down_) return std::nullopt;
  try {
    const Clock::time_point asked = Clock::now();
    std::future<Result> result = start(std::move(operation));
    const bool in_time = result.wait_for(budget) == std::future_status::ready;
    budget -= Clock::now() - asked;
    if (!in_time) throw Unreachable("it took more than --remote-timeout for one request");
    return result.get();
  } catch (const Unreachable& problem) {
    report(problem, true);
  } catch (const std::exception& problem) {
    report(problem, false);
  }
  return std::nullopt;
}

SharedTier::SharedTier(const SharedOptions& options, bool trust_caller_entries, Counters& counters,
                       ReadLocal read_local)
    : timeout_(options.timeout),
      counters_(counters),
      store_(make_store(options)),
      read_local_(std::move(read_local)),
      holder_(random_name()),
      takes_caller_entries_(trust_caller_entries) {
  if (!store_) return;
  Budget budget = timeout_;
  const std::optional<bool> is_private = attempt<bool>(budget, [](SharedStore& store) {
    store.ping();
    return store.is_private();
  });
  if (is_private) {
    takes_caller_entries_ |= *is_private;
    log::info("using a shared cache",
              {{"address", store_->address()},
               {"caller_entries", takes_caller_entries_ ? "shared" : "not shared"}});
  }
  keeper_ = every(std::min(Seconds(1), options.lease / 4), [this] { keep_up(); });
  upkeep_.emplace(std::min(options.max_age / 4, kLongestBetweenTouches),
                  std::bind_front(&SharedTier::refresh, this));
  uploads_.emplace(kUploadTimeout);
}

void SharedTier::report(const std::exception& problem, bool unreachable) {
  ++counters_.remote_errors;
  if ((unreachable ? down_ : warned_of_refusal_).exchange(true)) return;
  log::warn(unreachable ? "the shared cache is out of reach; going on without it"
                        : "the shared cache refused a command",
            {{"address", store_->address()}, {"reason", problem.what()}});
}

void SharedTier::keep_up() {
  try {
    renew_leases();
    if (down_) check_health();
    if (down_ || !is_idle(tidying_)) return;
    if (tidying_.valid()) tidying_.get();
    tidying_ = start<bool>([](SharedStore& store) {
      store.tidy();
      return true;
    });
  } catch (const std::exception& problem) {
    // No thread could be started, or the last tidying failed. The next round may do better.
    report(problem, false);
  }
}

void SharedTier::check_health() {
  if (!is_idle(check_)) return;
  if (check_.valid() && check_.get()) {
    log::info("the shared cache is back", {{"address", store_->address()}});
    down_ = false;
    return;
  }
  check_ = start<bool>([timeout = timeout_](SharedStore& store) {
    // Two searches, and two questions about the lease.
    constexpr int kOperationsPerMiss = 4;
    const Clock::time_point asked = Clock::now();
    try {
      store.ping();
    } catch (const std::exception&) {
      return false;
    }
    return Clock::now() - asked < timeout / kOperationsPerMiss;
  });
}

void SharedTier::renew_leases() {
  MutexLock lock(leases_mutex_);
  const std::set<std::string> names(leases_.begin(), leases_.end());
  for (const std::string& name : names) {
    lock.unlock();
    Budget budget = timeout_;
    attempt<bool>(
        budget, [name, holder = holder_](SharedStore& store) { return store.lease(name, holder); });
    lock.lock();
    if (leases_.contains(name)) continue;
    // It was released meanwhile, and this may have taken it again.
    lock.unlock();
    release(name);
    lock.lock();
  }
}

void SharedTier::release(const std::string& name) {
  Budget budget = timeout_;
  attempt<bool>(budget, [name, holder = holder_](SharedStore& store) {
    store.release(name, holder);
    return true;
  });
}

std::vector<std::string> SharedTier::ids_in(std::string_view group, Budget& budget) {
  std::vector<std::string> ids;
  if (excludes(group)) return ids;
  const std::optional<Texts> listed = attempt<Texts>(
      budget, [hex = to_hex(group)](SharedStore& store) { return store.ids_in(hex); });
  for (const std::string& hex : listed.value_or(Texts())) {
    std::optional<std::string> id = from_hex(hex);
    if (id && id->size() == kDigestBytes && id->starts_with(group)) ids.push_back(std::move(*id));
  }
  return ids;
}

std::vector<SealedEntry> SharedTier::get(std::span<const std::string> ids, Budget& budget) {
  std::vector<SealedEntry> entries;
  if (std::ranges::any_of(ids, std::bind_front(&SharedTier::excludes, this))) return entries;
  Texts in_hex;
  for (const std::string& id : ids) in_hex.push_back(to_hex(id));
  std::optional<Texts> found =
      attempt<Texts>(budget, [in_hex](SharedStore& store) { return store.get(in_hex); });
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
  // One at a time, each would wait for a round trip. They share the link, and so their time.
  constexpr size_t kChunksAtOnce = 16;
  const size_t width = std::min(kChunksAtOnce, sealed.chunks.size());
  const auto fetch = [&](const std::string& digest) {
    Budget budget = timeout_ * width;
    return attempt<std::optional<std::string>>(
               budget, [hex = to_hex(digest)](SharedStore& store) { return store.get_chunk(hex); })
        .value_or(std::nullopt);
  };
  const Loaded loaded = kiln::load_chunks(sealed, fetch, width);
  if (loaded == Loaded::kDamaged) ++counters_.damaged_entries;
  return loaded == Loaded::kWhole;
}

void SharedTier::put_later(SealedEntry sealed, Lease lease) {
  if (!uploads_ || excludes(sealed.entry->id)) return;
  const auto kept = std::make_shared<const SealedEntry>(std::move(sealed));
  auto upload = [this, kept, lease = std::move(lease)] {
    if (!put(kept)) upkeep_->note_missed(kept->entry->id);
  };
  // Moved, so that the lease is released by the upload's thread and not by the request's.
  if (!uploads_->add(kept->entry->id, kept->stored_bytes() + kept->entry->memory_bytes(),
                     std::move(upload)))
    upkeep_->note_missed(kept->entry->id);
}

void SharedTier::note_used(const std::string& id) {
  if (upkeep_ && !excludes(id)) upkeep_->note_used(id);
}

bool SharedTier::put(const std::shared_ptr<const SealedEntry>& sealed) {
  const auto write = [&](const Operation<bool>& operation) {
    Budget budget = std::max(timeout_, kUploadTimeout);
    return attempt(budget, operation).has_value();
  };
  // The entry comes last, so that whoever finds it finds its chunks.
  for (const Chunk& chunk : sealed->chunks) {
    const bool written = write([sealed, &chunk](SharedStore& store) {
      store.put_chunk(to_hex(chunk.digest), chunk.bytes);
      return true;
    });
    if (!written) return false;
  }
  return write([sealed](SharedStore& store) {
    store.put(to_hex(sealed->entry->id), sealed->bytes);
    return true;
  });
}

bool SharedTier::refresh(const std::string& id) {
  if (down_) return false;
  const SealedEntry local = read_local_ ? read_local_(id, false) : SealedEntry();
  if (!local.entry) return true;
  const auto touch = [&](bool (SharedStore::*method)(const std::string&), const std::string& name) {
    Budget budget = std::max(timeout_, kUploadTimeout);
    return attempt<bool>(
        budget, [method, hex = to_hex(name)](SharedStore& store) { return (store.*method)(hex); });
  };
  std::optional<bool> is_there = touch(&SharedStore::touch, id);
  for (size_t i = 0; i < local.chunks.size() && is_there == true; ++i)
    is_there = touch(&SharedStore::touch_chunk, local.chunks[i].digest);
  if (!is_there) return false;
  if (*is_there) return true;
  const auto whole = std::make_shared<const SealedEntry>(read_local_(id, true));
  return !whole->entry || put(whole);
}

bool SharedTier::erase(std::string_view id, Budget& budget) {
  if (!uploads_) return true;
  uploads_->cancel(id);
  upkeep_->cancel(std::string(id));
  const auto erase = [hex = to_hex(id)](SharedStore& store) {
    store.erase(hex);
    return true;
  };
  return attempt<bool>(budget, erase).has_value();
}

bool SharedTier::is_leased_elsewhere(std::string_view key, Budget& budget) {
  const auto ask = [name = to_hex(key), holder = holder_](SharedStore& store) {
    return store.is_leased_to_another(name, holder);
  };
  return !excludes(key) && attempt<bool>(budget, ask).value_or(false);
}

SharedTier::Lease SharedTier::try_lease(std::string_view key, Budget& budget) {
  const std::string name = to_hex(key);
  if (excludes(key)) return std::make_shared<const std::string>(name);
  const std::optional<bool> taken = attempt<bool>(
      budget, [name, holder = holder_](SharedStore& store) { return store.lease(name, holder); });
  if (!taken) return std::make_shared<const std::string>(name);
  if (!*taken) return nullptr;
  {
    const MutexLock lock(leases_mutex_);
    leases_.insert(name);
  }
  return {this, [this, name](const SharedTier*) { end_lease(name); }};
}

void SharedTier::end_lease(const std::string& name) {
  {
    const MutexLock lock(leases_mutex_);
    const auto held = leases_.find(name);
    KILN_CHECK(held != leases_.end());
    leases_.erase(held);
    if (leases_.contains(name)) return;
  }
  release(name);
}

}  // namespace kiln
