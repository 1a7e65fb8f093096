#include "client/commands/cache.h"

#include <fmt/chrono.h>

#include "client/commands/daemon.h"
#include "client/console/print.h"

namespace kiln::cli {
namespace {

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
        "that was started with --trust-caller-entries",
        grouped(report.untrusted())));
  }
  if (report.damaged() == 0) return kDone;
  print_error(fmt::format("{} damaged entries were dropped", grouped(report.damaged())));
  return kRefused;
}

}  // namespace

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
  if (common.json) {
    print_json(all);
    return kDone;
  }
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
