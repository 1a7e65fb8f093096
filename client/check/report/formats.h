// Writes a report as HTML or Markdown. Both escape the names that users chose.
#pragma once

#include "client/check/report/page.pb.h"

namespace kiln::cli {

// Returns a self-contained page, which loads no other file.
std::string as_html(const page::Page& page);
// Returns a summary that is short enough for a comment on a pull request.
std::string as_markdown(const page::Page& page);

struct ReportFlags {
  std::string html;
  std::string markdown;

  bool any() const { return !html.empty() || !markdown.empty(); }
  // Throws a UsageError if a report would replace an input or has no folder. Call it before the
  // work.
  void check_paths(const std::vector<std::string>& inputs) const;
  // Writes the reports that were asked for. Throws std::system_error.
  void write(const page::Page& page) const;
};

}  // namespace kiln::cli
