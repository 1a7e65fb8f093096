// `kiln stats`: what a daemon has counted, and the settings that it runs with.
#include "client/commands/daemon.h"
#include "client/console/print.h"

namespace kiln::cli {
namespace {

void print_totals(const v1::Stats& stats) {
  std::vector<Row> rows = {
      {"daemon", fmt::format("{}, process {}, up {:.0f} s, sandbox: {}", stats.version(),
                             stats.pid(), stats.uptime_seconds(), stats.sandbox())},
      {"counted since", utc_time(stats.counted_since())},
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
  print_table(rows);
}

void print_tools(const v1::Stats& stats) {
  std::vector<Row> rows;
  for (const auto& [name, tool] : stats.tools()) {
    if (tool.compiles() + tool.failed_compiles() + tool.hits() == 0) continue;
    rows.push_back({name, grouped(tool.compiles()), grouped(tool.failed_compiles()),
                    grouped(tool.hits()), fmt::format("{:.1f} s", tool.saved_seconds())});
  }
  if (rows.empty()) return;
  std::ranges::sort(rows);
  rows.insert(rows.begin(), Row{"tool", "compiles", "failed", "hits", "saved"});
  print("");
  print_table(rows);
}

// Prints the settings that were given explicitly, and then the defaults. Settings with no value are
// left out.
void print_settings(const v1::Stats& stats) {
  if (stats.settings().empty()) return;
  std::vector<Row> rows = {{"setting", "from", "value"}};
  for (const bool is_default : {false, true}) {
    for (const v1::Stats::Setting& setting : stats.settings()) {
      if ((setting.source() == "default") == is_default && !setting.value().empty())
        rows.push_back({setting.name(), setting.source(), setting.value()});
    }
  }
  print("");
  print_table(rows);
}

void print_stats(const v1::Stats& stats) {
  if (stats.has_replica()) print("\nreplica " + printable(stats.replica()));
  print_totals(stats);
  print_tools(stats);
  print_settings(stats);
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

int zero_stats(const Common& common) {
  const v1::Stats before = Client(common.client).zero_stats(common.call);
  name_replica(before.replica());
  if (common.json) {
    print_json(before);
  } else {
    print(fmt::format("the counts are zero again; they had {} compiles and {} hits",
                      grouped(before.compiles()), grouped(before.hits())));
  }
  return kDone;
}

}  // namespace kiln::cli
