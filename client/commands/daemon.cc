#include "client/commands/daemon.h"

#include <fmt/chrono.h>

#include "client/console/print.h"
#include "client/console/reports.pb.h"
#include "client/sdk/cpp/per_user_daemon.h"
#include "common/base/json.h"
#include "common/config/per_user.h"

namespace kiln::cli {
namespace {

Client without_starting(const Common& common) {
  ClientOptions options = common.client;
  options.start_daemon = false;
  return Client(options);
}

// Returns nullopt if the per-user daemon is not running.
std::optional<v1::Stats> stats_if_running(Client& client, const CallOptions& call) {
  try {
    return client.stats(call);
  } catch (const ServiceError& problem) {
    if (problem.code() == StatusCode::kUnavailable && client.is_per_user()) return std::nullopt;
    throw;
  }
}

int print_running(const Common& common, const Client& client, const v1::Stats& stats) {
  name_replica(stats.replica());
  if (common.json) {
    print_json(stats);
  } else {
    print(fmt::format("kilnd {} is running as process {}", stats.version(), stats.pid()));
    if (client.is_per_user()) {
      const fs::path socket = PerUserDaemon().socket();
      print(fmt::format("  socket {}\n  log    {}", socket.string(), log_file_of(socket).string()));
    }
  }
  return kDone;
}

}  // namespace

std::string utc_time(int64_t seconds) {
  return seconds <= 0 ? "-" : fmt::format("{:%FT%TZ}", fmt::gmtime(seconds));
}

void name_replica(const std::string& replica) {
  if (!replica.empty())
    print_error(
        printable("this is the answer of the replica " + replica + ", not of the whole fleet"));
}

void name_other_daemons(const Common& common, const Client& client) {
  if (common.json || !client.is_per_user()) return;
  const fs::path own = PerUserDaemon().socket();
  for (const fs::path& socket : live_per_user_sockets()) {
    if (socket != own)
      print_error(
          printable("a daemon with other settings or limits is at unix:" + socket.string()));
  }
}

int health(const Common& common) {
  const bool serving = without_starting(common).is_serving(common.call);
  reports::Health report;
  report.set_serving(serving);
  print(common.json ? to_json(report) : serving ? "serving" : "not serving");
  return serving ? kDone : kServiceFailed;
}

int start_daemon(const Common& common) {
  Client client(common.client);
  return print_running(common, client, client.stats(common.call));
}

int daemon_status(const Common& common) {
  Client client = without_starting(common);
  const std::optional<v1::Stats> stats = stats_if_running(client, common.call);
  if (stats) {
    print_running(common, client, *stats);
  } else {
    print_error("the daemon is not running");
  }
  name_other_daemons(common, client);
  return stats ? kDone : kServiceFailed;
}

int stop_daemon(const Common& common) {
  Client client = without_starting(common);
  if (!client.is_per_user()) {
    name_replica(client.stats(common.call).replica());
    client.shutdown(common.call);
  } else if (stop_per_user_daemons(common.call) == 0) {
    print_error("the daemon is not running");
  }
  return kDone;
}

}  // namespace kiln::cli
