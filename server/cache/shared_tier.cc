#include "server/cache/shared_tier.h"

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
std::optional<Result> SharedTier::attempt(Operation<Result> operation) {
  if (!store_ || down_) return std::nullopt;
  try {
    std::future<Result> result = start(std::move(operation));
    if (result.wait_for(timeout_) != std::future_status::ready)
      throw Unreachable("it did not answer in time");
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
  if (attempt<bool>([](SharedStore& store) { return store.ping(), true; })) {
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
  if (down_ && is_idle(check_)) {
    if (check_.valid() && check_.get()) {
      log::info("the shared cache is back", {{"address", store_->address()}});
      down_ = false;
    } else {
      // An answer that came late does not count, or a slow store would delay every request.
      check_ = start<bool>([timeout = timeout_](SharedStore& store) {
        const Clock::time_point asked = Clock::now();
        try {
          store.ping();
        } catch (const std::exception&) {
          return false;
        }
        return Clock::now() - asked < timeout / 2;
      });
    }
  }
  if (!down_ && is_idle(tidying_))
    tidying_ = start<bool>([](SharedStore& store) { return store.tidy(), true; });

  // Held throughout, so that a lease is not taken again just after its release.
  const std::lock_guard lock(leases_mutex_);
  if (leases_.empty()) return;
  attempt<bool>([names = leases_, holder = holder_](SharedStore& store) {
    for (const std::string& name : names) store.lease(name, holder);
    return true;
  });
}

std::vector<SealedEntry> SharedTier::find(std::string_view group) {
  using Values = std::vector<std::string>;
  std::vector<SealedEntry> entries;
  if (!store_) return entries;
  std::optional<Values> found =
      attempt<Values>([hex = to_hex(group)](SharedStore& store) { return store.find(hex); });
  if (!found) return entries;
  for (std::string& bytes : *found) {
    if (SharedEntry entry = unseal(bytes); entry && group_of(entry->id) == group) {
      entries.push_back({std::move(entry), std::move(bytes)});
    } else {
      ++counters_.damaged_entries;
    }
  }
  return entries;
}

void SharedTier::put(const SealedEntry& sealed) {
  if (!store_) return;
  attempt<bool>([sealed](SharedStore& store) {
    return store.put(sealed.entry->artifact.id(), sealed.bytes), true;
  });
}

SharedTier::Lease::Lease(SharedTier& tier, std::string_view key)
    : tier_(tier), name_(to_hex(key)) {}

bool SharedTier::Lease::try_take() {
  const std::optional<bool> taken =
      tier_.attempt<bool>([name = name_, holder = tier_.holder_](SharedStore& store) {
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
  tier_.attempt<bool>([name = name_, holder = tier_.holder_](SharedStore& store) {
    return store.release(name, holder), true;
  });
}

}  // namespace kiln
