#include "client/check/report/page_builder.h"

#include "client/check/report/summary.h"
#include "common/base/check.h"
#include "common/base/text.h"
#include "common/launch/architectures.h"
#include "common/launch/devices.h"
#include "common/launch/dims.h"
#include "common/launch/occupancy.h"

namespace kiln::cli {
namespace {

using page::Cell;

// Returns the index of the message in `all`, and appends the message if it is new.
template <class Message>
int intern(const Message& message, std::map<std::string, int>& indexes, Repeated<Message>& all) {
  const auto [found, is_new] = indexes.emplace(message.SerializeAsString(), all.size());
  if (is_new) *all.Add() = message;
  return found->second;
}

// Returns the first refusal, or else the launch with the most shared memory, or else null.
const v1::Verdict* verdict_to_show(const Repeated<v1::Verdict>& verdicts) {
  const auto found = std::ranges::max_element(verdicts, {}, [](const v1::Verdict& verdict) {
    return verdict.has_error() ? UINT64_MAX : verdict.dynamic_shared_bytes();
  });
  return found == verdicts.end() ? nullptr : &*found;
}

Cell::State state_of(const v1::CheckedKernel& checked, const v1::Verdict* verdict) {
  switch (checked.status()) {
    case v1::CheckedKernel::NO_IMAGE: return Cell::NO_IMAGE;
    case v1::CheckedKernel::DRIVER_TOO_OLD: return Cell::OLD_DRIVER;
    case v1::CheckedKernel::STUB: return Cell::STUB;
    default: break;
  }
  if (verdict != nullptr && verdict->has_error()) return Cell::REFUSED;
  if (!checked.kernel().real_code_in().empty()) return Cell::DOES_NOTHING;
  if (!checked.not_checked().empty()) return Cell::NOT_CHECKED;
  if (checked.status() == v1::CheckedKernel::FROM_PTX) return Cell::FROM_PTX;
  if (verdict == nullptr) return Cell::CUBIN;
  return verdict->status() == v1::Verdict::ACCEPTED ? Cell::FITS : Cell::NOT_CHECKED;
}

void set_error(const v1::Error& error, Cell& cell) {
  cell.set_code(v1::ErrorCode_Name(error.code()));
  const std::string text = describe(error);
  cell.set_message(replace_all(text.substr(text.find(' ') + 1), "\n  ", "\n"));
}

void set_message(const v1::CheckedKernel& checked, const v1::Verdict* verdict, Cell& cell) {
  std::vector<std::string> lines(checked.warnings().begin(), checked.warnings().end());
  if (verdict != nullptr) {
    for (const std::string& line : verdict->warnings()) {
      if (!has(lines, line)) lines.push_back(line);
    }
  }
  const bool from_verdict = verdict != nullptr && checked.not_checked().empty();
  for (const std::string& line : from_verdict ? verdict->not_checked() : checked.not_checked())
    lines.push_back("not checked: " + line);
  cell.set_message(join(lines, "\n"));
  if (checked.has_error()) set_error(checked.error(), cell);
  if (verdict != nullptr && verdict->has_error()) set_error(verdict->error(), cell);
  // A template's name can take kilobytes, and the row already shows it.
  constexpr size_t kMaxNameLength = 60;
  if (const std::string& name = checked.kernel().display_name(); name.size() > kMaxNameLength)
    cell.set_message(replace_all(cell.message(), name, "the kernel"));
}

// Returns the blocks per SM for each block size, in steps of one warp.
page::Curve curve_of(const v1::Kernel& kernel, const v1::Device& device, uint32_t dynamic_bytes) {
  uint32_t max_threads = largest_block(kernel.registers(), device.limits());
  if (kernel.max_threads_per_block() != 0)
    max_threads = std::min(max_threads, kernel.max_threads_per_block());
  const uint64_t required =
      kernel.has_required_block() ? volume(dims_of(kernel.required_block())) : 0;
  page::Curve curve;
  for (uint32_t fewer = 0; fewer < kThreadsPerBlock; fewer += kWarpSize) {
    const uint32_t threads = fewer + kWarpSize;
    const bool allowed =
        fewer < max_threads && (required == 0 || (fewer < required && required <= threads));
    curve.add_blocks_per_sm(
        allowed ? occupancy(kernel, device, threads, dynamic_bytes).blocks_per_sm() : 0);
  }
  return curve;
}

}  // namespace

PageBuilder::PageBuilder(const std::string& title, const std::string& group_word) {
  page_.set_title(valid_utf8(title));
  page_.set_group_word(group_word);
}

void PageBuilder::start_group(const std::string& name) {
  page_.add_groups(valid_utf8(name));
  rows_.clear();
}

void PageBuilder::add(const v1::CheckedKernel& checked, const v1::Device& device, int column) {
  const v1::Kernel& kernel = checked.kernel();
  const v1::Verdict* verdict = verdict_to_show(checked.verdicts());
  Cell cell;
  cell.set_state(state_of(checked, verdict));
  cell.set_accepted(checked.accepted());
  cell.set_known(checked.known());
  cell.set_image(checked.chosen_image());
  set_message(checked, verdict, cell);
  // A size of 0 would be a guess for a launch that is not checked.
  if (verdict != nullptr && (verdict->dynamic_shared_bytes() > 0 || checked.not_checked().empty()))
    cell.set_dynamic_shared_bytes(verdict->dynamic_shared_bytes());
  if (verdict != nullptr && verdict->has_occupancy())
    cell.set_blocks_per_sm(verdict->occupancy().blocks_per_sm());
  if (checked.status() == v1::CheckedKernel::HAS_CUBIN) {
    cell.set_registers(kernel.registers());
    cell.set_static_shared_bytes(kernel.static_shared_bytes());
    cell.set_local_bytes(kernel.local_bytes());
    if (kernel.has_spill_store_bytes()) {
      cell.set_spill_store_bytes(kernel.spill_store_bytes());
      cell.set_spill_load_bytes(kernel.spill_load_bytes());
    }
    if (device.has_limits()) {
      const page::Curve curve = curve_of(kernel, device, cell.dynamic_shared_bytes());
      cell.set_curve(static_cast<uint32_t>(intern(curve, curves_, *page_.mutable_curves())));
    }
  }
  page::Row& row = row_of(kernel, checked.module());
  if (!checked.config().empty())
    row.set_name(fmt::format("{} ({})", kernel.display_name(), checked.config()));
  set_cell(row, column, cell);
}

void PageBuilder::add_failure(const v1::Error& error, bool accepted, int column) {
  Cell cell;
  cell.set_state(error.code() < v1::KERNEL_NOT_FOUND ? Cell::FAILED : Cell::REFUSED);
  cell.set_accepted(accepted);
  set_error(error, cell);
  if (rows_.empty()) {
    v1::Kernel unknown;
    unknown.set_display_name("(all kernels)");
    row_of(unknown, 0);
  }
  for (const auto& [key, row] : rows_) set_cell(*page_.mutable_rows(row), column, cell);
}

page::Page PageBuilder::finish(bool passed) {
  page_.set_passed(passed);
  for (page::Row& row : *page_.mutable_rows()) row.mutable_cells()->Resize(page_.gpus_size(), -1);
  return std::move(page_);
}

page::Row& PageBuilder::row_of(const v1::Kernel& kernel, uint32_t module) {
  const auto [found, is_new] = rows_.emplace(std::pair(module, kernel.name()), page_.rows_size());
  if (!is_new) return *page_.mutable_rows(found->second);
  KILN_CHECK(page_.groups_size() > 0);
  page::Row& row = *page_.add_rows();
  row.set_group(static_cast<uint32_t>(page_.groups_size() - 1));
  row.set_name(kernel.display_name());
  if (kernel.name() != kernel.display_name()) row.set_symbol(kernel.name());
  return row;
}

int PageBuilder::column_for(const v1::Device& device, const std::string& label) {
  const auto column = static_cast<int>(std::ranges::find(page_.gpus(), label, &page::Gpu::label) -
                                       page_.gpus().begin());
  if (column == page_.gpus_size()) {
    page::Gpu& gpu = *page_.add_gpus();
    gpu.set_label(label);
    gpu.set_shared_limit(device.limits().shared_bytes_per_block_opt_in());
    gpu.set_warps_per_sm(device.limits().threads_per_sm() / kWarpSize);
  }
  return column;
}

void PageBuilder::set_cell(page::Row& row, int column, const Cell& cell) {
  KILN_CHECK(column < page_.gpus_size());
  if (row.cells_size() <= column) row.mutable_cells()->Resize(column + 1, -1);
  row.set_cells(column, intern(cell, cells_, *page_.mutable_cells()));
}

page::Page page_of(const v1::CheckResponse& response, const std::string& title, bool has_baseline) {
  PageBuilder builder(title, "library");
  for (const v1::LibraryCheck& library : response.libraries()) {
    if (library.has_error()) {
      builder.add_note(describe(library.error()));
      continue;
    }
    builder.start_group(library.path());
    for (const v1::DeviceCheck& check : library.devices()) {
      const std::string label = device_label(check.device());
      for (const v1::CheckedKernel& kernel : check.kernels())
        builder.add(kernel, check.device(), builder.column_for(check.device(), label));
      if (check.counts().from_ptx() == 0 || has_baseline) continue;
      builder.add_note(fmt::format("{}: on {}, its PTX needs {}", printable(library.path()), label,
                                   check.ptx_needs()));
    }
  }
  if (response.error().code() == v1::KERNEL_NOT_FOUND) builder.add_note(describe(response.error()));
  for (const v1::Verdict& verdict : response.verdicts()) {
    if (verdict.has_error() && verdict.kernel().empty())
      builder.add_note(describe(verdict.error()));
  }
  if (const int count = response.none_found_size(); count > 0)
    builder.add_note(fmt::format("No kernel was found in {} other binaries.", grouped(count)));
  for (const std::string& warning : response.warnings()) builder.add_note("warning: " + warning);
  if (const std::string advice = advice_on_unchecked(response); !advice.empty())
    builder.add_note("note: " + advice);

  constexpr size_t kMaxFamilies = 50;
  page::Page page = builder.finish(response.passed());
  page.set_has_baseline(has_baseline);
  for (const std::string& line : family_lines(response, kMaxFamilies))
    page.add_families(valid_utf8(line));
  for (const std::string& line : closing_lines(response, has_baseline)) page.add_totals(line);
  return page;
}

}  // namespace kiln::cli
