#include "server/cache/shared/guarded_store.h"

#include "server/cache/shared/transport.h"
#include "server/support/log.h"

namespace kiln {
namespace {

// A tier that is only slow times out again and again.
constexpr std::time_t kSecondsBetweenTimeoutWarnings = 600;

std::shared_ptr<SharedStore> make_store(const SharedOptions& options) {
  const std::string& url = options.url;
  // A file that cannot be used is refused even where no tier needs it.
  ca_file_or_systems(options.ca_file, "--remote-ca");
  if (url.empty()) return nullptr;
  if (url.starts_with("file://")) return make_folder_store(options);
  if (url.starts_with("redis://") || url.starts_with("rediss://")) return make_redis_store(options);
  if (url.starts_with("s3://")) return make_s3_store(options);
  throw std::runtime_error("--remote-cache must start with redis://, rediss://, s3:// or file://");
}

}  // namespace

GuardedStore::GuardedStore(const SharedOptions& options, Counters& counters)
    : timeout_(options.timeout), counters_(counters), store_(make_store(options)) {}

void GuardedStore::mark_up() {
  log::info("the shared cache is back", {{"address", address()}});
  down_ = false;
}

void GuardedStore::report_refusal(const std::exception& problem) {
  ++counters_.remote_errors;
  if (warned_of_refusal_.exchange(true)) return;
  log::warn("the shared cache refused a command",
            {{"address", address()}, {"reason", problem.what()}});
}

void GuardedStore::report_outage(const std::exception& problem) {
  ++counters_.remote_errors;
  if (down_.exchange(true)) return;
  log::warn("the shared cache is out of reach; going on without it",
            {{"address", address()}, {"reason", problem.what()}});
}

void GuardedStore::report_timeout(Seconds waited) {
  ++counters_.remote_errors;
  // If the request spent most of its time on questions that were answered, the store is only slow,
  // and other requests can still use it.
  const bool has_stalled = waited > timeout_ / 2;
  if (has_stalled && down_.exchange(true)) return;
  const std::time_t now = std::time(nullptr);
  if (now - warned_of_timeout_at_ < kSecondsBetweenTimeoutWarnings) return;
  warned_of_timeout_at_ = now;
  log::warn(
      has_stalled ? "the shared cache is out of reach; going on without it"
                  : "the shared cache is slow; a request went on without it",
      {{"address", address()}, {"reason", "it took more than --remote-timeout for one request"}});
}

}  // namespace kiln
