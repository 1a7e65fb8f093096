// The commands that are about the daemon and its cache, not about a kernel.
#include <fmt/chrono.h>

#include "client/commands/daemon.h"
#include "client/console/print.h"
#include "client/console/reports.pb.h"
#include "client/sdk/cpp/per_user_daemon.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/config/caller_tools.h"
#include "common/config/cuda_libraries.h"
#include "common/config/per_user.h"
#include "common/launch/devices.h"

namespace kiln::cli {
namespace {

Client without_starting(const Common& common) {
  ClientOptions options = common.client;
  options.start_daemon = false;
  return Client(options);
}

// Nothing if the per-user daemon is not running.
std::optional<v1::Stats> stats_if_running(Client& client, const CallOptions& call) {
  try {
    return client.stats(call);
  } catch (const ServiceError& problem) {
    if (problem.code() == StatusCode::kUnavailable && client.is_per_user()) return std::nullopt;
    throw;
  }
}

// On stderr, so that what scripts read stays as it is for one daemon.
void name_replica(const std::string& replica) {
  if (!replica.empty()) print_error(printable("this is of the replica " + replica + " alone"));
}

// Their counters are their own, so whoever looks for a program's work may have to ask one of them.
void name_other_daemons(const Common& common, const Client& client) {
  if (common.json || !client.is_per_user()) return;
  const fs::path own = PerUserDaemon().socket();
  for (const fs::path& socket : live_per_user_sockets()) {
    if (socket != own)
      print_error(
          printable("a daemon with other settings or limits is at unix:" + socket.string()));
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

int print_report(const Common& common, const v1::CacheReport& report, std::string_view what) {
  name_replica(report.replica());
  if (common.json) {
    print_json(report);
  } else {
    print(fmt::format("{} entries ({} B) {}", grouped(report.entries()),
                      grouped(report.stored_bytes()), what));
  }
  if (report.skipped() > 0) {
    print_error(
        fmt::format("{} entries were passed over: a later release made them, they have "
                    "been pruned by id, or they do not fit under the daemon's --cache-size",
                    grouped(report.skipped())));
  }
  if (report.untrusted() > 0) {
    print_error(fmt::format(
        "{} entries that programs made themselves were not imported. They can hold host code, and "
        "the daemon cannot tell that you exported them. If you trust the file as you would a "
        "program, import it again with KILN_TRUST_CALLER_ENTRIES=1 set, or into a shared daemon "
        "that "
        "was started with --trust-caller-entries",
        grouped(report.untrusted())));
  }
  if (report.damaged() == 0) return kDone;
  print_error(fmt::format("{} damaged entries were dropped", grouped(report.damaged())));
  return kRefused;
}

int done_with_json(const google::protobuf::Message& message) {
  print_json(message);
  return kDone;
}

void print_stats(const v1::Stats& stats) {
  std::vector<Row> rows = {
      {"daemon", fmt::format("{}, process {}, up {:.0f} s, sandbox: {}", stats.version(),
                             stats.pid(), stats.uptime_seconds(), stats.sandbox())},
      {"requests", grouped(stats.requests())},
      {"compiles", fmt::format("{} in {:.1f} s, and {} that failed", grouped(stats.compiles()),
                               stats.compile_seconds(), grouped(stats.failed_compiles()))},
      {"hits", fmt::format("{} ({} memory, {} disk, {} remote, {} joined), saving {:.1f} s",
                           grouped(stats.hits()), stats.memory_hits(), stats.disk_hits(),
                           stats.remote_hits(), stats.joined(), stats.saved_seconds())},
      {"cache",
       fmt::format("{} entries, {} B on disk, {} B in memory, {} evicted, {} damaged",
                   grouped(stats.cache_entries()), grouped(stats.cache_bytes()),
                   grouped(stats.memory_bytes()), stats.evictions(), stats.damaged_entries())},
      {"workers", fmt::format("{} ({} running, {} queued, {} restarts)", stats.workers(),
                              stats.running(), stats.queued(), stats.worker_restarts())},
      {"precompiled", fmt::format("{} built, {} uses, {} B", stats.pch_builds(), stats.pch_uses(),
                                  grouped(stats.pch_bytes()))},
      {"trials", grouped(stats.trials())},
      {"remote errors", grouped(stats.remote_errors())},
  };
  std::vector<std::pair<std::string, std::string>> labels = {{kNvJitLink.tool, kNvJitLink.label},
                                                             {kNvFatbin.tool, kNvFatbin.label}};
  for (const CallerToolName& names : kCallerTools) labels.emplace_back(names.tool, names.label);
  for (const auto& [name, label] : labels) {
    const auto found = stats.tools().find(name);
    if (found == stats.tools().end() || found->second.ByteSizeLong() == 0) continue;
    const v1::ToolStats& tool = found->second;
    rows.push_back({label, fmt::format("{} runs, and {} that failed; {} hits, saving {:.1f} s",
                                       tool.compiles(), tool.failed_compiles(), tool.hits(),
                                       tool.saved_seconds())});
  }
  if (stats.has_replica()) print("\nreplica " + printable(stats.replica()));
  print_table(rows);
}

}  // namespace

int targets(const Common& common) {
  const v1::ListToolchainsResponse response = Client(common.client).list_toolchains(common.call);
  if (common.json) return done_with_json(response);
  for (const v1::Toolchain& toolchain : response.toolchains()) {
    print(fmt::format("NVRTC {}{}, id {}\n  {}\n  {}\n", toolchain.version(),
                      toolchain.is_default() ? " (default)" : "", toolchain.id(),
                      printable(toolchain.library()), join(toolchain.targets(), " ")));
    if (!toolchain.no_pch_reason().empty())
      print(fmt::format("  no precompiled headers: {}\n", printable(toolchain.no_pch_reason())));
  }
  for (const CudaLibrary& library : {kNvJitLink, kNvFatbin}) {
    for (const v1::Toolchain& build : response.other_tools()) {
      if (build.tool() != library.tool) continue;
      print(fmt::format("{} {}, id {}\n  {}\n", library.label, build.version(), build.id(),
                        printable(build.library())));
    }
    if (std::ranges::count(response.other_tools(), library.tool, &v1::Toolchain::tool) == 0)
      print(
          fmt::format("{} is missing; NVIDIA's {} wheel has it\n", library.label, library.package));
  }
  std::vector<Row> rows = {{"GPU", "target", "SMs", "shared memory per block"}};
  for (const v1::Device& device : response.products()) {
    rows.push_back({device.name(), most_specific_target(sm_of(device)).name(),
                    device.sm_count() ? std::to_string(device.sm_count()) : "varies",
                    grouped(device.limits().shared_bytes_per_block_opt_in()) + " B"});
  }
  print_table(rows);
  return kDone;
}

int stats(const Common& common) {
  Client client(common.client);
  if (common.json) return done_with_json(client.stats(common.call));
  const std::vector<v1::Stats> replicas = client.fleet_stats(common.call);
  for (const v1::Stats& stats : replicas) print_stats(stats);
  name_other_daemons(common, client);
  const std::string server =
      common.client.server.empty() ? environment("KILN_SERVER") : common.client.server;
  std::string_view listed = server;
  for (const std::string_view address : split(consume(listed, "ipv4:") ? listed : "", ',')) {
    if (std::ranges::count(replicas, fmt::format("ipv4:{}", address), &v1::Stats::replica) == 0)
      print_error(printable(fmt::format("the replica {} does not answer", address)));
  }
  return kDone;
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

int list_cache(const Common& common) {
  Client client(common.client);
  v1::ListCacheResponse all;
  for (v1::ListCacheRequest request;;) {
    const v1::ListCacheResponse page = client.list_cache(request, common.call);
    if (all.has_replica() && all.replica() != page.replica())
      throw ServiceError(StatusCode::kUnavailable,
                         all.replica() + " went away while it was listed");
    all.MergeFrom(page);
    if (page.entries().empty()) break;
    request.set_after_id(page.entries().rbegin()->id());
  }
  name_replica(all.replica());
  if (common.json) return done_with_json(all);
  std::vector<Row> rows = {{"id", "target", "bytes", "last used", "writer", "name"}};
  for (const v1::CacheEntry& entry : all.entries()) {
    rows.push_back({entry.id(), entry.target(), grouped(entry.stored_bytes()),
                    fmt::format("{:%FT%TZ}", fmt::gmtime(entry.last_used())),
                    entry.has_writer() ? entry.writer() : "-",
                    entry.name() + (entry.failed() ? " (failed)" : "")});
  }
  print_table(rows);
  return kDone;
}

int prune_cache(const Common& common, const v1::PruneCacheRequest& request) {
  if (request.ByteSizeLong() == 0)
    throw UsageError("say what to remove: --max-size, --unused-for, --id or --all");
  return print_report(common, Client(common.client).prune_cache(request, common.call), "removed");
}

int verify_cache(const Common& common) {
  return print_report(common, Client(common.client).verify_cache(common.call), "are sound");
}

int export_cache(const Common& common, const std::string& file) {
  Client client(common.client);
  client.export_cache(file, common.call);
  name_replica(client.stats(common.call).replica());
  print_error("exported to " + file);
  return kDone;
}

int import_cache(const Common& common, const std::string& file) {
  const v1::CacheReport report = Client(common.client).import_cache(file, common.call);
  const int status = print_report(common, report, "imported");
  return report.skipped() > 0 || report.untrusted() > 0 ? kRefused : status;
}

}  // namespace kiln::cli
