// `kiln cache`: the commands that manage a daemon's cache.
#include "client/commands/daemon.h"
#include "client/console/print.h"
#include "common/base/digest.h"
#include "common/config/short_id.h"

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
        fmt::format("{} entries were skipped: a later release made them, they have "
                    "been pruned, or they do not fit under the daemon's --cache-size",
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

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

std::string name_and_failure(const v1::CacheEntry& entry) {
  return entry.name() + (entry.failed() ? " (failed)" : "");
}

// Sorts the entries of one kernel together, with the most recently used entry first.
bool is_listed_before(const v1::CacheEntry& a, const v1::CacheEntry& b) {
  return std::forward_as_tuple(a.tool(), a.name(), a.target(), b.last_used(), a.id()) <
         std::forward_as_tuple(b.tool(), b.name(), b.target(), a.last_used(), b.id());
}

void print_entries(std::vector<v1::CacheEntry> entries) {
  std::ranges::sort(entries, is_listed_before);
  std::map<std::string, size_t> entries_by_key;
  for (const v1::CacheEntry& entry : entries)
    ++entries_by_key[entry.id().substr(0, kShortKeyDigits)];
  std::vector<Row> rows = {{"id", "tool", "target", "bytes", "last used", "writer", "name"}};
  for (const v1::CacheEntry& entry : entries) {
    const std::string key = entry.id().substr(0, kShortKeyDigits);
    const bool needs_both_halves = entries_by_key[key] > 1 && entry.id().size() == kIdDigits;
    rows.push_back({needs_both_halves ? short_id(entry.id()) : key, or_dash(entry.tool()),
                    or_dash(entry.target()), grouped(entry.stored_bytes()),
                    utc_time(entry.last_used()), or_dash(entry.writer()), name_and_failure(entry)});
  }
  print_table(rows);
}

void print_entry(const v1::ShowCacheEntryResponse& shown) {
  const v1::CacheEntry& entry = shown.entry();
  print_table({
      {"id", entry.id()},
      {"tool", or_dash(entry.tool())},
      {"name", name_and_failure(entry)},
      {"target", or_dash(entry.target())},
      {"stored size", grouped(entry.stored_bytes()) + " B"},
      {"compile time", fmt::format("{:.2f} s", shown.compile_seconds())},
      {"made", utc_time(shown.made_at())},
      {"release", shown.made_by()},
      {"writer", or_dash(entry.writer())},
      {"last used",
       entry.last_used() > 0 ? utc_time(entry.last_used()) : "it is not in this daemon's own file"},
  });
  const auto print_section = [](const std::vector<Row>& rows) {
    if (rows.size() == 1) return;
    print("");
    print_table(rows);
  };
  std::vector<Row> outputs = {{"output", "bytes"}};
  for (const auto& output : shown.outputs())
    outputs.push_back({output.name(), grouped(output.bytes())});
  print_section(outputs);
  constexpr size_t kDigestBytesShown = 4;
  std::vector<Row> fields = {{"input", "digest", "name"}};
  for (const v1::KeyField& field : shown.fields()) {
    fields.push_back({lower(v1::KeyField::Kind_Name(field.kind())),
                      to_hex(field.digest().substr(0, kDigestBytesShown)), field.name()});
  }
  print_section(fields);
  if (!trim(shown.log()).empty()) print("\nlog");
  // The indent keeps a compiler's text from passing for a line of the report.
  for (const std::string_view line : split(trim(shown.log()), '\n')) print("  " + printable(line));
}

}  // namespace

int list_cache(const Common& common, v1::ListCacheRequest request) {
  Client client(common.client);
  v1::ListCacheResponse all;
  while (true) {
    const v1::ListCacheResponse page = client.list_cache(request, common.call);
    if (all.has_replica() && all.replica() != page.replica())
      throw ServiceError(
          StatusCode::kUnavailable,
          all.replica() + " stopped answering while its cache was listed; try again");
    all.MergeFrom(page);
    if (page.entries().empty()) break;
    request.set_after_id(page.entries().rbegin()->id());
  }
  name_replica(all.replica());
  if (common.json) {
    print_json(all);
    return kDone;
  }
  print_entries({all.entries().begin(), all.entries().end()});
  if (all.entries().empty() && !(request.tool().empty() && request.name().empty()))
    print_error("no entry matches; without --tool and --name, all are listed");
  return kDone;
}

int show_cache_entry(const Common& common, const std::string& id) {
  v1::ShowCacheEntryRequest request;
  request.set_id(valid_utf8(id));
  const v1::ShowCacheEntryResponse shown =
      Client(common.client).show_cache_entry(request, common.call);
  name_replica(shown.replica());
  if (common.json) {
    print_json(shown);
  } else {
    print_entry(shown);
  }
  return kDone;
}

int prune_cache(const Common& common, const v1::PruneCacheRequest& request) {
  if (request.ByteSizeLong() == 0)
    throw UsageError("say what to remove: --max-size, --unused-for, --id, --tool or --all");
  const v1::CacheReport report = Client(common.client).prune_cache(request, common.call);
  const int status = print_report(common, report, "removed");
  if (report.entries() == 0 && request.ids_size() + request.tools_size() > 0)
    print_error(
        "the daemon's own cache file had no such entry; copies in other tiers will no longer hit");
  return status;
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
