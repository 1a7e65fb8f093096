#include "client/commands/stats.h"

#include "client/commands/daemon.h"
#include "client/console/print.h"
#include "common/config/caller_tools.h"
#include "common/config/cuda_libraries.h"

namespace kiln::cli {
namespace {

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

int stats(const Common& common) {
  Client client(common.client);
  if (common.json) {
    print_json(client.stats(common.call));
    return kDone;
  }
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

}  // namespace kiln::cli
