#include <functional>
#include <map>

#include "client/check/report/formats.h"
#include "client/console/markdown_text.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

using page::Cell;

// GitHub takes comments of up to 65,536 characters.
constexpr size_t kMaxTableBytes = 11000;
constexpr int kMaxRowsInFull = 50;

std::string state_words(int state) {
  const std::string words = lower(Cell::State_Name(static_cast<Cell::State>(state)));
  return replace_all(replace_all(words, "_", " "), "ptx", "PTX");
}

bool is_gap(int state) { return state <= Cell::DOES_NOTHING; }

bool fails(const Cell& cell) { return is_gap(cell.state()) && !cell.accepted() && !cell.known(); }

std::string cell_text(const Cell& cell, const page::Gpu& gpu) {
  std::string text = cell.state() == Cell::REFUSED || cell.state() == Cell::FAILED
                         ? "`" + cell.code() + "`"
                         : state_words(cell.state());
  if (fails(cell)) text = "**" + text + "**";
  if (cell.accepted()) text += " (accepted)";
  if (cell.known()) text += " (known)";
  const uint64_t shared = uint64_t{cell.static_shared_bytes()} + cell.dynamic_shared_bytes();
  if (shared > 0 && gpu.shared_limit() > 0)
    text += fmt::format("<br>{} of {} B shared", grouped(shared), grouped(gpu.shared_limit()));
  if (cell.has_registers()) text += fmt::format("<br>{} registers", cell.registers());
  if (cell.spill_store_bytes() > 0)
    text += fmt::format(", {} B spilled", grouped(cell.spill_store_bytes()));
  if (cell.has_blocks_per_sm()) text += fmt::format(", {} per SM", cell.blocks_per_sm());
  return text;
}

// Returns as many of the `count` lines as fit in kMaxTableBytes, and counts the rest.
std::string lines_that_fit(size_t count, const std::function<std::string(size_t)>& line) {
  std::string text;
  size_t shown = 0;
  while (shown < count && text.size() < kMaxTableBytes) text += line(shown++) + "\n";
  if (shown < count) text += fmt::format("\nAnd {} more.\n", grouped(count - shown));
  return text;
}

std::string table_row(const std::vector<std::string>& cells) {
  return "| " + join(cells, " | ") + " |";
}

std::string table_head(const page::Page& page, std::vector<std::string> columns) {
  for (const page::Gpu& gpu : page.gpus()) columns.push_back(markdown_text(gpu.label()));
  return fmt::format("\n{}\n|{}\n", table_row(columns),
                     join(std::vector<std::string>(columns.size(), "---|"), ""));
}

std::string summary_table(const page::Page& page) {
  // The number of kernels, by group, GPU and state.
  std::vector counts(page.groups_size(), std::vector<std::map<int, uint32_t>>(page.gpus_size()));
  for (const page::Row& row : page.rows()) {
    for (int gpu = 0; gpu < page.gpus_size(); ++gpu) {
      if (row.cells(gpu) >= 0) ++counts[row.group()][gpu][page.cells(row.cells(gpu)).state()];
    }
  }
  const auto line = [&](size_t group) {
    std::vector<std::string> cells = {markdown_code(page.groups(static_cast<int>(group)))};
    for (const std::map<int, uint32_t>& states : counts[group]) {
      std::vector<std::string> parts;
      for (const auto& [state, count] : states) {
        const std::string part = grouped(count) + " " + state_words(state);
        parts.push_back(is_gap(state) ? "**" + part + "**" : part);
      }
      cells.push_back(parts.empty() ? "-" : join(parts, "<br>"));
    }
    return table_row(cells);
  };
  return table_head(page, {page.group_word()}) + lines_that_fit(counts.size(), line);
}

std::string kernel_table(const page::Page& page, const std::vector<const page::Row*>& rows) {
  const auto line = [&](size_t index) {
    const page::Row& row = *rows[index];
    std::vector cells = {markdown_code(page.groups(static_cast<int>(row.group()))),
                         markdown_code(row.name())};
    for (int gpu = 0; gpu < page.gpus_size(); ++gpu)
      cells.push_back(row.cells(gpu) < 0 ? "-"
                                         : cell_text(page.cells(row.cells(gpu)), page.gpus(gpu)));
    return table_row(cells);
  };
  return table_head(page, {page.group_word(), "kernel"}) + lines_that_fit(rows.size(), line);
}

std::string bullets(const google::protobuf::RepeatedPtrField<std::string>& lines) {
  if (lines.empty()) return "";
  return "\n" + lines_that_fit(lines.size(), [&](size_t index) {
           constexpr size_t kMaxLineLength = 600;
           const std::string& line = lines[static_cast<int>(index)];
           return "- " + markdown_code(replace_all(line, "\n  ", "; "), kMaxLineLength);
         });
}

}  // namespace

std::string as_markdown(const page::Page& page) {
  std::string text =
      fmt::format("### {}: {}\n", markdown_code(page.title()), page.passed() ? "passed" : "failed");
  text += bullets(page.totals());
  const bool in_full = page.rows_size() <= kMaxRowsInFull && !page.has_baseline();
  if (!in_full && !page.families().empty()) {
    text += page.has_baseline() ? "\nThe gaps that changed since the baseline:\n"
                                : "\nThe gaps, by family:\n";
    text += bullets(page.families());
  }
  const auto is_failure = [&](int cell) { return cell >= 0 && fails(page.cells(cell)); };
  std::vector<const page::Row*> rows;
  for (const page::Row& row : page.rows()) {
    if (in_full || std::ranges::any_of(row.cells(), is_failure)) rows.push_back(&row);
  }
  if (!in_full && !page.has_baseline()) text += summary_table(page);
  if (!in_full && !rows.empty()) text += "\nThe kernels that fail:\n";
  if (!rows.empty()) text += kernel_table(page, rows);
  return page.notes().empty() ? text : text + "\nNotes:\n" + bullets(page.notes());
}

}  // namespace kiln::cli
