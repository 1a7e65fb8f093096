#include "server/cache/shared/leases.h"

#include "common/base/check.h"
#include "common/base/digest.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "server/step/key.h"

namespace kiln {
namespace {

// A notice of an empty result is kept as a lease of this name, which nobody renews.
std::string notice_name(std::string_view key) { return to_hex(key_of({{"empty result", key}})); }

}  // namespace

Leases::Leases(GuardedStore& store, Seconds timeout)
    : store_(store), timeout_(timeout), holder_(random_name()) {}

Leases::Lease Leases::unshared() { return std::make_shared<const Claim>(); }

Leases::Claim Leases::claim_of(std::string_view key, std::string_view caller) const {
  return {to_hex(key), caller.empty() ? holder_ : fmt::format("{} {}", holder_, caller)};
}

bool Leases::is_held_elsewhere(std::string_view key, std::string_view caller, Seconds& budget) {
  const auto ask = [claim = claim_of(key, caller)](SharedStore& store) {
    return store.is_leased_to_another(claim.name, claim.holder);
  };
  return store_.attempt<bool>(budget, ask).value_or(false);
}

std::string Leases::caller_of(std::string_view key) {
  Seconds budget = timeout_;
  const auto ask = [name = to_hex(key)](SharedStore& store) { return store.holder_of(name); };
  const std::string holder = store_.attempt<std::string>(budget, ask).value_or("");
  const size_t space = holder.find(' ');
  return space == std::string::npos ? "" : valid_utf8(holder.substr(space + 1));
}

Leases::Lease Leases::try_take(std::string_view key, std::string_view caller, Seconds& budget) {
  const Claim claim = claim_of(key, caller);
  const std::optional<bool> taken = store_.attempt<bool>(
      budget, [claim](SharedStore& store) { return store.lease(claim.name, claim.holder); });
  if (!taken) return unshared();
  if (!*taken) return nullptr;
  {
    const MutexLock lock(mutex_);
    held_.insert(claim);
  }
  return {this, [this, claim](const Leases*) { end(claim); }};
}

void Leases::post_empty_result(std::string_view key) {
  Seconds budget = timeout_;
  store_.attempt<bool>(budget, [name = notice_name(key)](SharedStore& store) {
    store.release(name, store.holder_of(name));
    return store.lease(name, random_name());
  });
}

std::string Leases::empty_result_notice(std::string_view key, Seconds& budget) {
  const auto ask = [name = notice_name(key)](SharedStore& store) { return store.holder_of(name); };
  return store_.attempt<std::string>(budget, ask).value_or("");
}

void Leases::end(const Claim& claim) {
  {
    const MutexLock lock(mutex_);
    const auto held = held_.find(claim);
    KILN_CHECK(held != held_.end());
    held_.erase(held);
    if (held_.contains(claim)) return;
  }
  release(claim);
}

void Leases::renew() {
  MutexLock lock(mutex_);
  const std::set<Claim> claims(held_.begin(), held_.end());
  for (const Claim& claim : claims) {
    lock.unlock();
    Seconds budget = timeout_;
    store_.attempt<bool>(
        budget, [claim](SharedStore& store) { return store.lease(claim.name, claim.holder); });
    lock.lock();
    if (held_.contains(claim)) continue;
    // It was released meanwhile, and this may have taken it again.
    lock.unlock();
    release(claim);
    lock.lock();
  }
}

void Leases::release(const Claim& claim) {
  Seconds budget = timeout_;
  store_.attempt<bool>(budget, [claim](SharedStore& store) {
    store.release(claim.name, claim.holder);
    return true;
  });
}

}  // namespace kiln
