#include "server/cache/shared/guarded_store.h"

#include "server/cache/shared/transport.h"
#include "server/support/log.h"

namespace kiln {
namespace {

// The same trouble comes again and again, as when a tier is only slow.
constexpr std::time_t kSecondsBetweenWarnings = 600;
constexpr std::time_t kReadOnlySeconds = 3600;

bool is_time_to_warn(std::atomic<std::time_t>& warned_at) {
  const std::time_t now = std::time(nullptr);
  std::time_t last = warned_at;
  return now - last >= kSecondsBetweenWarnings && warned_at.compare_exchange_strong(last, now);
}

std::shared_ptr<SharedStore> make_store(const SharedOptions& options) {
  const std::string& url = options.url;
  // A file that cannot be used is refused even where no tier needs it.
  ca_file_or_systems(options.ca_file, "--remote-ca");
  if (url.empty()) return nullptr;
  if (!options.cert_file.empty() && !url.starts_with("rediss://"))
    throw std::runtime_error("--remote-cert-file is only for a rediss:// tier");
  if (url.starts_with("file://")) return make_folder_store(options);
  if (url.starts_with("redis://") || url.starts_with("rediss://")) return make_redis_store(options);
  if (url.starts_with("s3://")) return make_s3_store(options);
  throw std::runtime_error("--remote-cache must start with redis://, rediss://, s3:// or file://");
}

}  // namespace

GuardedStore::GuardedStore(const SharedOptions& options, Counters& counters)
    : timeout_(options.timeout), counters_(counters), store_(make_store(options)) {}

void GuardedStore::mark_up() {
  log::info("the shared tier is back", {{"address", address()}});
  down_ = false;
}

void GuardedStore::mark_writable() {
  if (read_only_until_.exchange(0) != 0)
    log::info("the shared tier takes this replica's entries again", {{"address", address()}});
}

void GuardedStore::report_refusal(const std::exception& problem) {
  ++counters_.remote_errors;
  if (dynamic_cast<const WriteDenied*>(&problem) != nullptr) return report_denial(problem);
  const size_t hash = std::hash<std::string_view>()(problem.what());
  if (hash == hash_of_warned_refusal_ || !is_time_to_warn(warned_of_refusal_at_)) return;
  hash_of_warned_refusal_ = hash;
  log::warn("the shared tier refused a command",
            {{"address", address()}, {"reason", problem.what()}});
}

void GuardedStore::report_denial(const std::exception& problem) {
  const bool is_known = read_only_until_.exchange(std::time(nullptr) + kReadOnlySeconds) != 0;
  if (is_known || !is_time_to_warn(warned_of_denial_at_)) return;
  log::warn("the shared tier does not let this replica write, so its new entries are not shared",
            {{"address", address()}, {"reason", problem.what()}});
}

void GuardedStore::report_outage(const std::exception& problem) {
  ++counters_.remote_errors;
  if (down_.exchange(true)) return;
  log::warn("the shared tier is out of reach; going on without it",
            {{"address", address()}, {"reason", problem.what()}});
}

void GuardedStore::report_timeout(Seconds waited) {
  ++counters_.remote_errors;
  // If the request spent most of its time on questions that were answered, the store is only slow,
  // and other requests can still use it.
  const bool has_stalled = waited > timeout_ / 2;
  if (has_stalled && down_.exchange(true)) return;
  if (!is_time_to_warn(warned_of_timeout_at_)) return;
  log::warn(
      has_stalled ? "the shared tier is out of reach; going on without it"
                  : "the shared tier is slow; a request went on without it",
      {{"address", address()}, {"reason", "it took more than --remote-timeout for one request"}});
}

}  // namespace kiln
