// Builds a report's table, which has a row for each kernel and a column for each GPU.
#pragma once

#include <map>

#include "client/check/report/page.pb.h"
#include "common/launch/verdicts.h"
#include "kiln/v1/check.pb.h"

namespace kiln::cli {

class PageBuilder {
 public:
  // `group_word` says what a group of rows is: "library" or "variant".
  PageBuilder(const std::string& title, const std::string& group_word);

  // Starts the group to which the kernels that are added next belong.
  void start_group(const std::string& name);
  // Returns the index of the column with this label, and adds the column if it is new.
  int column_for(const v1::Device& device, const std::string& label);
  // Sets the kernel's cell in the column, and adds the kernel's row if it is new.
  void add(const v1::CheckedKernel& kernel, const v1::Device& device, int column);
  // Shows the error in the column for every kernel of the current group. Call it after the group's
  // kernels have been added.
  void add_failure(const v1::Error& error, bool accepted, int column);
  void add_note(const std::string& note) { page_.add_notes(note); }

  // Returns the page. The builder must not be used afterwards.
  page::Page finish(bool passed);

 private:
  page::Row& row_of(const v1::Kernel& kernel, uint32_t module);
  void set_cell(page::Row& row, int column, const page::Cell& cell);

  page::Page page_;
  // The indexes of the current group's rows, by module and symbol.
  std::map<std::pair<uint32_t, std::string>, int> rows_;
  // Equal cells and curves are stored once. These map their serialized bytes to their indexes.
  std::map<std::string, int> cells_;
  std::map<std::string, int> curves_;
};

// Returns the report of `kiln check`.
page::Page page_of(const v1::CheckResponse& response, const std::string& title, bool has_baseline);

}  // namespace kiln::cli
