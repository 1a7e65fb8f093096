#include "client/warm/warm_report.h"

#include <map>
#include <set>
#include <span>

#include "client/check/report/page_builder.h"
#include "client/console/command.h"
#include "client/console/diagnostics.h"
#include "client/console/print.h"
#include "client/console/reports.pb.h"
#include "client/warm/groups.h"
#include "common/base/text.h"
#include "common/launch/devices.h"
#include "common/launch/validate.h"

namespace kiln::cli {
namespace {

// A mistake in the source or the manifest is a failure even where the kernel is optional.
bool is_tolerated(const WarmItem& item, const v1::TargetResult& result) {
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

std::string why_not(const v1::Error& error) {
  const std::string& code = v1::ErrorCode_Name(error.code());
  return error.has_required() && error.required() > error.limit()
             ? fmt::format("{} ({} > {})", code, grouped(error.required()), grouped(error.limit()))
             : code;
}

std::string column_of(const WarmItem& item, const v1::TargetResult& result,
                      const v1::Device& device) {
  return item.request.devices().empty() ? target_label(result.target(), result.device())
                                        : result.target() + " on " + device.name();
}

// With launches, only the kernels that they name.
void add_kernels(const WarmItem& item, const v1::TargetResult& result, const v1::Device& device,
                 PageBuilder& builder) {
  const v1::Artifact& artifact = result.artifact();
  for (const v1::Kernel& kernel : artifact.kernels()) {
    v1::CheckedKernel checked;
    *checked.mutable_kernel() = kernel;
    checked.set_chosen_image(result.target());
    checked.set_status(artifact.kind() == v1::PTX ? v1::CheckedKernel::FROM_PTX
                                                  : v1::CheckedKernel::HAS_CUBIN);
    for (const v1::Verdict& verdict : result.verdicts()) {
      if (verdict.device().name() == device.name() && verdict.kernel() == kernel.name())
        *checked.add_verdicts() = verdict;
    }
    if (checked.verdicts().empty() && !item.request.launches().empty()) continue;
    if (!kernel.stub_message().empty()) {
      checked.set_status(v1::CheckedKernel::STUB);
      *checked.mutable_error() = stub_error(kernel, result.target());
    }
    checked.set_accepted(first_refusal(checked.verdicts()) != nullptr &&
                         is_tolerated(item, result));
    builder.add(checked, device, column_of(item, result, device));
  }
}

void add_variant(const WarmItem& item, const v1::CompileResponse& response, PageBuilder& builder) {
  builder.start_group(item.name);
  for (const v1::TargetResult& result : response.results()) {
    std::vector<std::string> columns;
    const auto add_column = [&](const v1::Device& device) {
      if (has(columns, column_of(item, result, device))) return;
      builder.add_gpu(device, columns.emplace_back(column_of(item, result, device)));
      add_kernels(item, result, device, builder);
    };
    for (const v1::Verdict& verdict : result.verdicts()) add_column(verdict.device());
    if (item.request.devices().empty()) add_column(result.device());
  }
  // What is wrong with a whole target: it did not compile, does not load, or lacks a kernel.
  for (const v1::TargetResult& result : response.results()) {
    if (result.has_error()) {
      builder.add_failure(result.error(), is_tolerated(item, result), result.device(),
                          target_label(result.target(), result.device()));
    }
    for (const v1::Verdict& verdict : result.verdicts()) {
      if (!verdict.has_error() || !verdict.kernel().empty()) continue;
      builder.add_failure(verdict.error(), is_tolerated(item, result), verdict.device(),
                          column_of(item, result, verdict.device()));
    }
  }
}

// By column.
std::vector<std::pair<std::string, std::string>> cells_of(const WarmItem& item,
                                                          const v1::TargetResult& result) {
  const std::string own = target_label(result.target(), result.device());
  if (result.verdicts().empty())
    return {{own, result.has_error()    ? why_not(result.error())
                  : item.binary.empty() ? "compiles"
                                        : "loads"}};
  std::vector<std::pair<std::string, std::string>> cells;
  for (const v1::Verdict& verdict : result.verdicts()) {
    const std::string column = column_of(item, result, verdict.device());
    if (cells.empty() || cells.back().first != column) cells.emplace_back(column, "fits");
    std::string& cell = cells.back().second;
    if (cell != "fits" && cell != "not checked") continue;
    if (verdict.status() != v1::Verdict::ACCEPTED)
      cell = verdict.has_error() ? why_not(verdict.error()) : "not checked";
  }
  return cells;
}

// With launches, a row for each; else one for each kernel.
void add_resource_rows(const WarmItem& item, const v1::TargetResult& result,
                       std::vector<Row>& rows) {
  constexpr size_t kLongestName = 60;
  const auto add = [&](const v1::Kernel& kernel, const std::string& gpu,
                       const v1::Verdict& verdict) {
    rows.push_back(
        {item.name, gpu, shortened(kernel.display_name(), kLongestName),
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

std::string place_of_error(const WarmItem& item, const v1::TargetResult& result, size_t index) {
  const uint32_t line = item.lines.line_of_error(result, index);
  return line == 0 ? item.place
                   : fmt::format("{}:{}", item.place.substr(0, item.place.rfind(':')), line);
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

}  // namespace

void WarmReport::add(size_t index, v1::BatchResult result) {
  const MutexLock lock(mutex_);
  const std::string count = fmt::format("{}/{}", ++done_, items_.size());
  if (::isatty(STDERR_FILENO) == 0) {
    print_error(fmt::format("[{}] {}: {}", count, printable(result.id()),
                            printable(progress_text(result))));
  } else {
    constexpr size_t kWidth = 30;
    const std::string bar(kWidth * done_ / items_.size(), '#');
    fmt::print(stderr, "\r\x1b[K[{:<{}}] {} {:.32}{}", bar, kWidth, count, printable(result.id()),
               done_ == items_.size() ? "\r\x1b[K" : "");
  }
  results_[index] = std::move(result);
}

void WarmReport::count_entries(size_t recorded, size_t stored) {
  entries_ = static_cast<uint32_t>(recorded);
  entries_stored_ = static_cast<uint32_t>(stored);
}

void WarmReport::print_grid() const {
  std::vector<Row> rows = {{"variant"}};
  for (size_t i = 0; i < items_.size(); ++i) {
    Row row = {items_[i].name};
    for (const v1::TargetResult& result : results_[i].response().results()) {
      for (const auto& [column, cell] : cells_of(items_[i], result)) {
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

void WarmReport::print_resources() const {
  std::vector<Row> rows = {
      {"variant", "GPU", "kernel", "registers", "spilled B", "shared B", "blocks per SM"}};
  for (size_t i = 0; i < items_.size(); ++i) {
    for (const v1::TargetResult& result : results_[i].response().results())
      add_resource_rows(items_[i], result, rows);
  }
  if (rows.size() == 1) return;
  print("");
  print_table(rows);
}

void WarmReport::print_warnings(bool full_log) const {
  // Each once, with the variants that have it.
  std::vector<std::string> order;
  std::map<std::string, std::set<size_t>> variants;
  for (size_t i = 0; i < items_.size(); ++i) {
    const auto add = [&](const std::string& text) {
      if (variants[text].empty()) order.push_back(text);
      variants[text].insert(i);
    };
    for (const v1::TargetResult& result : results_[i].response().results()) {
      // A recorded program has seen its own.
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
  const size_t shown = full_log ? order.size() : std::min<size_t>(order.size(), 20);
  for (const std::string& text : std::span(order).first(shown)) {
    const std::set<size_t>& have = variants[text];
    print_error(fmt::format("{} ({}{})", text, printable(items_[*have.begin()].name),
                            have.size() > 1 ? fmt::format(", and {} more", have.size() - 1) : ""));
  }
  if (shown < order.size())
    print_error(fmt::format("note: --full-log shows {} more warnings", order.size() - shown));
}

page::Page WarmReport::page(const std::string& title, bool passed) const {
  const MutexLock lock(mutex_);
  PageBuilder builder(title, "variant");
  for (size_t i = 0; i < items_.size(); ++i) {
    add_variant(items_[i], results_[i].response(), builder);
    if (const v1::TargetResult& fatbin = results_[i].response().fatbin(); fatbin.has_error())
      builder.add_note(valid_utf8(items_[i].name) + ": " + describe(fatbin.error()));
    if (!results_[i].has_response())
      builder.add_note(
          fmt::format("error: {}: {}", valid_utf8(items_[i].name), results_[i].status_message()));
  }
  for (const v1::Error& error : unserved_gpus(items_, results_)) builder.add_note(describe(error));
  return builder.finish(passed);
}

int WarmReport::finish(bool json, bool full_log) const {
  const MutexLock lock(mutex_);
  if (!json) print_warnings(full_log);
  uint32_t compiled = 0;
  uint32_t cached = 0;
  uint32_t refused = 0;
  uint32_t failed = 0;
  size_t lack_headers = 0;
  int status = entries_stored_ < entries_ ? kRefused : kDone;
  for (size_t i = 0; i < items_.size(); ++i) {
    const std::string item = printable(items_[i].place + ": " + items_[i].name);
    if (!results_[i].has_response()) {
      ++failed;
      print_error(item + ": " + printable(results_[i].status_message()));
    }
    if (const v1::TargetResult& fatbin = results_[i].response().fatbin(); fatbin.has_error()) {
      ++refused;
      status = kRefused;
      print_error(item + ": " + describe(fatbin.error()));
    }
    size_t next = 0;
    for (const v1::TargetResult& result : results_[i].response().results()) {
      const size_t index = next++;
      if (result.origin() != v1::ORIGIN_UNSPECIFIED)
        ++(result.origin() == v1::COMPILED ? compiled : cached);
      if (error_of(result) == nullptr) continue;
      ++refused;
      if (is_not_carried_over(result)) ++lack_headers;
      if (is_tolerated(items_[i], result)) continue;
      status = kRefused;
      print_error(printable(fmt::format("{}: {} for {}: ", place_of_error(items_[i], result, index),
                                        items_[i].name, result.target())) +
                  describe(*error_of(result)));
      if (full_log && result.has_error()) print_diagnostics(result.diagnostics(), true);
    }
  }
  const std::vector<v1::Error> unserved = unserved_gpus(items_, results_);
  for (const v1::Error& error : unserved) print_error(describe(error));
  if (!unserved.empty()) status = kRefused;
  const size_t not_carried_over = lack_headers + left_behind_.links + left_behind_.entries;
  if (not_carried_over > 0) {
    print_error(fmt::format(
        "not carried over: {} compiles that need a header which was not recorded, {} links, and {} "
        "entries of other tools",
        lack_headers, left_behind_.links, left_behind_.entries));
    if (items_.empty()) status = kRefused;
  }
  if (json) {
    reports::Warm report;
    if (not_carried_over > 0) report.set_not_carried_over(static_cast<uint32_t>(not_carried_over));
    report.set_compiled(compiled);
    report.set_cached(cached);
    report.set_refused(refused);
    report.set_failed(failed);
    *report.mutable_results() = {results_.begin(), results_.end()};
    *report.mutable_unserved() = {unserved.begin(), unserved.end()};
    if (entries_ > 0) {
      report.set_entries_stored(entries_stored_);
      report.set_entries_not_stored(entries_ - entries_stored_);
    }
    print_json(report);
  } else {
    if (!items_.empty()) print_grid();
    print_resources();
    if (entries_ > 0)
      print(fmt::format("{} of {} recorded entries stored", entries_stored_, entries_));
    print(fmt::format("{} compiled, {} cached, {} refused, {} failed", compiled, cached, refused,
                      failed));
  }
  return failed > 0 ? kServiceFailed : status;
}

}  // namespace kiln::cli
