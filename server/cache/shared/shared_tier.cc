#include "server/cache/shared/shared_tier.h"

#include "common/base/digest.h"
#include "common/base/text.h"
#include "server/support/log.h"

namespace kiln {
namespace {

std::shared_ptr<SharedStore> make_store(const SharedOptions& options) {
  const std::string& url = options.url;
  if (url.empty()) return nullptr;
  if (url.starts_with("file://")) return make_folder_store(options);
  if (url.starts_with("redis://") || url.starts_with("rediss://")) return make_redis_store(options);
  throw std::runtime_error("--remote-cache must start with redis://, rediss:// or file://");
}

using Texts = std::vector<std::string>;

bool is_idle(const std::future<bool>& task) {
  return !task.valid() || task.wait_for(Seconds(0)) == std::future_status::ready;
}

}  // namespace

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte =
        text[at] == '%' && at + 2 < text.size() ? from_hex(text.substr(at + 1, 2)) : std::nullopt;
    decoded += byte ? (*byte)[0] : text[at];
    if (byte) at += 2;
  }
  return decoded;
}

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

SharedTier::SharedTier(const SharedOptions& options, Counters& counters)
    : timeout_(options.timeout),
      counters_(counters),
      store_(make_store(options)),
      holder_(random_name()) {
  if (!store_) return;
  Budget budget = timeout_;
  if (attempt<bool>(budget, [](SharedStore& store) { return store.ping(), true; })) {
    log::info("using a shared cache", {{"address", store_->address()}});
  }
  keeper_ = every(std::min(Seconds(1), options.lease / 4), [this] { keep_up(); });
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
    if (!down_ && is_idle(tidying_))
      tidying_ = start<bool>([](SharedStore& store) { return store.tidy(), true; });
  } catch (const std::system_error& problem) {
    // No thread could be started. The next round may have one.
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
    // A lease, a search, the entry and the release.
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
  std::unique_lock lock(leases_mutex_);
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
    release(name, budget = timeout_);
    lock.lock();
  }
}

void SharedTier::release(const std::string& name, Budget& budget) {
  attempt<bool>(budget, [name, holder = holder_](SharedStore& store) {
    return store.release(name, holder), true;
  });
}

std::vector<std::string> SharedTier::ids_in(std::string_view group, Budget& budget) {
  std::vector<std::string> ids;
  const std::optional<Texts> listed = attempt<Texts>(
      budget, [hex = to_hex(group)](SharedStore& store) { return store.ids_in(hex); });
  for (const std::string& hex : listed.value_or(Texts())) {
    if (std::optional<std::string> id = from_hex(hex)) ids.push_back(std::move(*id));
  }
  return ids;
}

std::vector<SealedEntry> SharedTier::get(std::span<const std::string> ids, Budget& budget) {
  std::vector<SealedEntry> entries;
  Texts in_hex;
  for (const std::string& id : ids) in_hex.push_back(to_hex(id));
  std::optional<Texts> found =
      attempt<Texts>(budget, [in_hex](SharedStore& store) { return store.get(in_hex); });
  if (!found) return entries;
  for (std::string& bytes : *found) {
    if (SharedEntry entry = unseal(bytes); entry && has(ids, entry->id)) {
      entries.push_back({std::move(entry), std::move(bytes)});
    } else if (!is_of_later_format(bytes)) {
      ++counters_.damaged_entries;
    }
  }
  return entries;
}

void SharedTier::put(const SealedEntry& sealed, Budget& budget) {
  if (!store_) return;
  attempt<bool>(budget, [sealed](SharedStore& store) {
    return store.put(sealed.entry->artifact.id(), sealed.bytes), true;
  });
}

bool SharedTier::erase(std::string_view id, Budget& budget) {
  return !store_ || attempt<bool>(budget, [hex = to_hex(id)](SharedStore& store) {
                      return store.erase(hex), true;
                    }).has_value();
}

SharedTier::Lease::Lease(SharedTier& tier, std::string_view key, Budget& budget)
    : tier_(tier), name_(to_hex(key)), budget_(budget) {}

bool SharedTier::Lease::try_take() {
  const std::optional<bool> taken =
      tier_.attempt<bool>(budget_, [name = name_, holder = tier_.holder_](SharedStore& store) {
        return store.lease(name, holder);
      });
  held_ = taken.value_or(false);
  if (held_) {
    const std::lock_guard lock(tier_.leases_mutex_);
    tier_.leases_.insert(name_);
  }
  return taken.value_or(true);
}

SharedTier::Lease::~Lease() {
  if (!held_) return;
  {
    const std::lock_guard lock(tier_.leases_mutex_);
    tier_.leases_.erase(tier_.leases_.find(name_));
    if (tier_.leases_.contains(name_)) return;
  }
  tier_.release(name_, budget_);
}

}  // namespace kiln
