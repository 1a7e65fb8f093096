// A report as a file. Names in it stay text.
#pragma once

#include "client/check/report/page.pb.h"

namespace kiln::cli {

// One page, which loads nothing.
std::string as_html(const page::Page& page);
// Short enough for a comment on a pull request.
std::string as_markdown(const page::Page& page);

struct ReportFlags {
  std::string html;
  std::string markdown;

  bool any() const { return !html.empty() || !markdown.empty(); }
  // Call it first. Throws a UsageError if a report would replace an input, or has no folder.
  void check_paths(const std::vector<std::string>& inputs) const;
  void write(const page::Page& page) const;
};

}  // namespace kiln::cli
