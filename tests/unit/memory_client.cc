// A Client whose daemon is a map. gRPC is not built with the sanitizers, so the relay is linked
// with this file under ThreadSanitizer and in the fuzzer. The end-to-end tests use the real daemon.
#include <map>
#include <set>

#include "client/sdk/cpp/roots.h"
#include "common/base/mutex.h"
#include "kiln/client.h"

namespace kiln {

DigestCache& user_digests() {
  static DigestCache digests;
  return digests;
}

class Client::Connection {
 public:
  Mutex mutex;
  CondVar lease_ended;
  std::map<std::string, v1::CallerEntry> entries KILN_GUARDED_BY(mutex);
  std::set<std::string> leased KILN_GUARDED_BY(mutex);

  void end_lease(const std::string& key) {
    const MutexLock lock(mutex);
    leased.erase(key);
    lease_ended.notify_all();
  }
};

// NOLINTNEXTLINE(performance-unnecessary-value-param)
Client::Client(ClientOptions /*options*/) : connection_(std::make_unique<Connection>()) {}

Client::~Client() = default;

std::optional<v1::CallerEntry> Client::find_entry(const v1::EntryKey& key,
                                                  const CallOptions& /*options*/) {
  const MutexLock lock(connection_->mutex);
  const auto found = connection_->entries.find(key.key());
  return found == connection_->entries.end() ? std::nullopt : std::optional(found->second);
}

std::optional<v1::CallerEntry> Client::find_or_make_entry(
    const v1::EntryKey& key, const std::function<std::optional<v1::CallerEntry>()>& make,
    const CallOptions& options, const LeaseOptions& lease) {
  {
    MutexLock lock(connection_->mutex);
    while (!connection_->leased.insert(key.key()).second) {
      lease.on_wait({});
      connection_->lease_ended.wait(lock);
    }
  }
  const std::shared_ptr<void> release(nullptr, [&](void*) { connection_->end_lease(key.key()); });
  std::optional<v1::CallerEntry> found = find_entry(key, options);
  if (found) return found;
  if (const std::optional<v1::CallerEntry> made = make()) store_entry(key, *made);
  return std::nullopt;
}

void Client::store_entry(const v1::EntryKey& key, const v1::CallerEntry& entry, bool /*recorded*/,
                         const CallOptions& /*options*/) {
  const MutexLock lock(connection_->mutex);
  connection_->entries[key.key()] = entry;
}

// NOLINTBEGIN(readability-convert-member-functions-to-static)
v1::ExplainMissResponse Client::explain_miss(const v1::ExplainMissRequest& /*request*/,
                                             const CallOptions& /*options*/) {
  v1::ExplainMissResponse response;
  response.mutable_miss()->set_reason(v1::Miss::NEVER_SEEN);
  return response;
}

void Client::report_misses(const v1::ReportMissesRequest& /*request*/,
                           const CallOptions& /*options*/) {}

v1::CacheReport Client::prune_cache(const v1::PruneCacheRequest& /*request*/,
                                    const CallOptions& /*options*/) {
  return {};
}

bool Client::is_per_user() const { return true; }
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace kiln
