#include "client/warm/warm_report.h"

#include <set>
#include <span>

#include "client/console/diagnostics.h"
#include "client/console/print.h"
#include "client/console/reports.pb.h"
#include "client/console/results.h"
#include "client/warm/groups.h"
#include "client/warm/replay_report.h"
#include "common/base/check.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

// Returns the result's cells of the grid, as pairs of a column's heading and a text.
std::vector<std::pair<std::string, std::string>> cells_of(const WarmItem& item,
                                                          const v1::TargetResult& result) {
  const std::string own = target_label(result.target(), result.device());
  if (result.verdicts().empty())
    return {{own, result.has_error()    ? refusal_text(result.error())
                  : item.binary.empty() ? "compiles"
                                        : "loads"}};
  std::vector<std::pair<std::string, std::string>> cells;
  for (const v1::Verdict& verdict : result.verdicts()) {
    const std::string column = column_of(item, result, verdict.device());
    if (cells.empty() || cells.back().first != column) cells.emplace_back(column, "fits");
    std::string& cell = cells.back().second;
    if (cell != "fits" && cell != "not checked") continue;
    if (verdict.status() != v1::Verdict::ACCEPTED)
      cell = verdict.has_error() ? refusal_text(verdict.error()) : "not checked";
  }
  return cells;
}

// Adds a row for each launch, or for each kernel if the item has no launches.
void add_resource_rows(const WarmItem& item, const v1::TargetResult& result,
                       std::vector<Row>& rows) {
  constexpr size_t kMaxNameLength = 60;
  const auto add = [&](const v1::Kernel& kernel, const std::string& gpu,
                       const v1::Verdict& verdict) {
    rows.push_back(
        {item.name, gpu, shortened(kernel.display_name(), kMaxNameLength),
         std::to_string(kernel.registers()),
         kernel.has_spill_store_bytes() ? grouped(kernel.spill_store_bytes()) : "-",
         grouped(uint64_t{kernel.static_shared_bytes()} + verdict.dynamic_shared_bytes()),
         verdict.has_occupancy() ? std::to_string(verdict.occupancy().blocks_per_sm()) : "-"});
  };
  if (result.artifact().kind() != v1::CUBIN) return;
  for (const v1::Kernel& kernel : result.artifact().kernels()) {
    if (item.request.launches().empty() && item.source)
      add(kernel, target_label(result.target(), result.device()), {});
    for (const v1::Verdict& verdict : result.verdicts()) {
      if (verdict.has_block() && verdict.kernel() == kernel.name())
        add(kernel, column_of(item, result, verdict.device()), verdict);
    }
  }
}

std::string progress_text(const v1::BatchResult& result) {
  if (!result.has_response()) return result.status_message();
  std::vector<std::string> parts;
  for (const v1::TargetResult& each : result.response().results()) {
    const v1::Error* error = error_of(each);
    parts.push_back(each.target() + " " +
                    (error                                     ? v1::ErrorCode_Name(error->code())
                     : each.origin() == v1::COMPILED           ? "compiled"
                     : each.origin() == v1::ORIGIN_UNSPECIFIED ? "checked"
                                                               : "cached"));
  }
  return join(parts, ", ");
}

void print_grid(const WarmRun& run) {
  std::vector<Row> rows = {{"variant"}};
  for (size_t i = 0; i < run.items.size(); ++i) {
    Row row = {run.items[i].name};
    for (const v1::TargetResult& result : run.results[i].response().results()) {
      for (const auto& [column, cell] : cells_of(run.items[i], result)) {
        if (!has(rows[0], column)) rows[0].push_back(column);
        row.resize(rows[0].size(), "-");
        row[static_cast<size_t>(std::ranges::find(rows[0], column) - rows[0].begin())] = cell;
      }
    }
    rows.push_back(std::move(row));
  }
  for (Row& row : rows) row.resize(rows[0].size(), "-");
  print_table(rows);
}

void print_resources(const WarmRun& run) {
  std::vector<Row> rows = {
      {"variant", "GPU", "kernel", "registers", "spilled B", "shared B", "blocks per SM"}};
  for (size_t i = 0; i < run.items.size(); ++i) {
    for (const v1::TargetResult& result : run.results[i].response().results())
      add_resource_rows(run.items[i], result, rows);
  }
  if (rows.size() == 1) return;
  print("");
  print_table(rows);
}

void print_warnings(const WarmRun& run, bool full_log) {
  // Each distinct warning is printed once, with the variants that have it.
  std::vector<std::string> order;
  std::map<std::string, std::set<size_t>> variants;
  for (size_t i = 0; i < run.items.size(); ++i) {
    const auto add = [&](const std::string& text) {
      if (variants[text].empty()) order.push_back(text);
      variants[text].insert(i);
    };
    for (const v1::TargetResult& result : run.results[i].response().results()) {
      if (result.has_storage_warning()) add("warning: " + printable(result.storage_warning()));
      // A recorded program has already shown its own warnings.
      if (result.has_raw() || result.has_raw_link()) continue;
      for (const v1::Diagnostic& diagnostic : result.diagnostics()) {
        if (diagnostic.severity() == v1::Diagnostic::WARNING) add(heading_of(diagnostic));
      }
      for (const v1::Verdict& verdict : result.verdicts()) {
        for (const std::string& warning : verdict.warnings()) add("warning: " + printable(warning));
        for (const std::string& open : verdict.not_checked())
          add("not checked: " + printable(open));
      }
    }
  }
  constexpr size_t kMaxShown = 20;
  const size_t shown = full_log ? order.size() : std::min(order.size(), kMaxShown);
  for (const std::string& text : std::span(order).first(shown)) {
    const std::set<size_t>& have = variants[text];
    print_error(fmt::format("{} ({}{})", text, printable(run.items[*have.begin()].name),
                            have.size() > 1 ? fmt::format(", and {} more", have.size() - 1) : ""));
  }
  if (shown < order.size())
    print_error(fmt::format("note: --full-log shows {} more warnings", order.size() - shown));
}

// Prints the item's errors and adds its results to the counts. Returns whether the item passes.
bool report_item(const WarmItem& item, const v1::BatchResult& batch, bool full_log,
                 reports::Warm& report) {
  const std::string heading = printable(item.place + ": " + item.name + ": ");
  if (!batch.has_response()) {
    report.set_failed(report.failed() + 1);
    print_error(heading + printable(batch.status_message()));
  }
  const v1::CompileResponse& response = batch.response();
  bool passes = !response.fatbin().has_error();
  if (!passes) {
    report.set_refused(report.refused() + 1);
    print_error(heading + describe(response.fatbin().error()));
  }
  for (int index = 0; index < response.results_size(); ++index) {
    const v1::TargetResult& result = response.results(index);
    if (result.origin() == v1::COMPILED) {
      report.set_compiled(report.compiled() + 1);
    } else if (result.origin() != v1::ORIGIN_UNSPECIFIED) {
      report.set_cached(report.cached() + 1);
    }
    if (error_of(result) == nullptr) continue;
    report.set_refused(report.refused() + 1);
    if (needs_unrecorded_header(item, result))
      report.set_not_carried_over(report.not_carried_over() + 1);
    if (is_tolerated(item, result)) continue;
    passes = false;
    print_error(printable(fmt::format("{}: {} for {}: ", place_of_error(item, result, index),
                                      item.name, result.target())) +
                describe(*error_of(result)));
    if (full_log && result.has_error()) print_diagnostics(result.diagnostics(), true);
  }
  return passes;
}

std::string describe_dropped(size_t compiles, const NotCarriedOver& dropped) {
  std::vector<std::string> parts;
  const auto add = [&](size_t count, std::string_view one, std::string_view many) {
    if (count > 0) parts.push_back(fmt::format("{} {}", grouped(count), count == 1 ? one : many));
  };
  add(compiles, "compile that needs a header which was not recorded",
      "compiles that need a header which was not recorded");
  add(dropped.links, "link", "links");
  add(dropped.entries, "other entry, such as a timing", "other entries, such as timings");
  return join(parts, "; ");
}

}  // namespace

bool is_tolerated(const WarmItem& item, const v1::TargetResult& result) {
  KILN_CHECK(error_of(result) != nullptr);
  // A mistake in the source or the manifest fails the run even if the kernel is optional.
  const v1::ErrorCode code = error_of(result)->code();
  const bool about_fit =
      has(std::array{v1::UNSUPPORTED_FEATURE, v1::ARCH_GUARD_STUB, v1::INCOMPATIBLE_DEVICE,
                     v1::CONSTRAINT_VIOLATED, v1::SHARED_MEMORY_EXCEEDED, v1::REGISTERS_EXCEEDED,
                     v1::LAUNCH_BOUNDS_EXCEEDED, v1::INVALID_BLOCK, v1::INVALID_GRID,
                     v1::INVALID_CLUSTER, v1::COOPERATIVE_GRID_TOO_LARGE, v1::LOCAL_MEMORY_EXCEEDED,
                     v1::TENSOR_MEMORY_EXCEEDED, v1::NO_KERNEL_IMAGE, v1::BUDGET_EXCEEDED},
          code);
  return (item.optional || !item.group.empty()) &&
         (about_fit || result.has_raw() || result.has_raw_link());
}

std::string column_of(const WarmItem& item, const v1::TargetResult& result,
                      const v1::Device& device) {
  return item.request.devices().empty() ? target_label(result.target(), result.device())
                                        : result.target() + " on " + device.name();
}

void print_progress(const v1::BatchResult& result, size_t finished, size_t total) {
  KILN_CHECK(0 < finished && finished <= total);
  const std::string name = printable(result.id());
  if (::isatty(STDERR_FILENO) == 0) {
    print_error(
        fmt::format("[{}/{}] {}: {}", finished, total, name, printable(progress_text(result))));
    return;
  }
  constexpr size_t kBarWidth = 30;
  constexpr const char* kClearLine = "\r\x1b[K";
  fmt::print(stderr, "{}[{:<{}}] {}/{} {:.32}{}", kClearLine,
             std::string(kBarWidth * finished / total, '#'), kBarWidth, finished, total, name,
             finished == total ? kClearLine : "");
}

int print_warm_report(const WarmRun& run, const Common& common) {
  if (!common.json) print_warnings(run, common.full_log);
  reports::Warm report;
  bool passed = run.entries_stored == run.entries.size();
  for (size_t i = 0; i < run.items.size(); ++i)
    passed &= report_item(run.items[i], run.results[i], common.full_log, report);
  for (const v1::Error& error : unserved_gpus(run.items, run.results)) {
    print_error(describe(*report.add_unserved() = error));
    passed = false;
  }
  passed &= report_replays(run.replays, report);
  const size_t compiles = report.not_carried_over();
  if (const size_t total = compiles + run.dropped.links + run.dropped.entries; total > 0) {
    print_error("not carried over: " + describe_dropped(compiles, run.dropped));
    report.set_not_carried_over(static_cast<uint32_t>(total));
    if (run.items.empty() && run.recipes.empty()) {
      print_error("error: the recording has nothing that can be compiled for another GPU");
      passed = false;
    }
  }
  if (common.json) {
    report.mutable_results()->Assign(run.results.begin(), run.results.end());
    if (!run.entries.empty()) {
      report.set_entries_stored(static_cast<uint32_t>(run.entries_stored));
      report.set_entries_not_stored(static_cast<uint32_t>(run.entries.size() - run.entries_stored));
    }
    print_json(report);
  } else {
    if (!run.items.empty()) print_grid(run);
    print_resources(run);
    print_replays(run.replays, common.full_log);
    if (!run.entries.empty())
      print(
          fmt::format("{} of {} recorded entries stored", run.entries_stored, run.entries.size()));
    print(fmt::format("{} compiled, {} cached, {} refused, {} failed", report.compiled(),
                      report.cached(), report.refused(), report.failed()));
  }
  if (report.failed() > 0) return kServiceFailed;
  return passed ? kDone : kRefused;
}

}  // namespace kiln::cli
