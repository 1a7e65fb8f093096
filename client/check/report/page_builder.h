// Gathers kernels by GPU for a report. Equal cells and curves are kept once.
#pragma once

#include <map>

#include "client/check/report/page.pb.h"
#include "common/launch/verdicts.h"
#include "kiln/v1/check.pb.h"

namespace kiln::cli {

class PageBuilder {
 public:
  PageBuilder(const std::string& title, const std::string& group_word);

  // Later kernels belong to it.
  void start_group(const std::string& name);
  // Returns its column, which `label` names. The other calls add one that is missing.
  int add_gpu(const v1::Device& device, const std::string& label);
  void add(const v1::CheckedKernel& kernel, const v1::Device& device, const std::string& label);
  // For every kernel of the group, so it comes after them.
  void add_failure(const v1::Error& error, bool accepted, const v1::Device& device,
                   const std::string& label);
  void add_note(const std::string& note) { page_.add_notes(note); }

  page::Page finish(bool passed);

 private:
  page::Row& row_of(const v1::Kernel& kernel, uint32_t module);
  void put(page::Row& row, const page::Cell& cell, const v1::Device& device,
           const std::string& label);

  page::Page page_;
  // Of the current group.
  std::map<std::pair<uint32_t, std::string>, int> rows_;
  // By their bytes.
  std::map<std::string, int> cells_;
  std::map<std::string, int> curves_;
};

page::Page page_of(const v1::CheckResponse& response, const std::string& title);

}  // namespace kiln::cli
