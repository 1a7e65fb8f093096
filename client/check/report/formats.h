// Writes a report as HTML or Markdown. Both formats escape names that come from users' files.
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
  // Throws a UsageError if a report would overwrite an input or the other report, or if its folder
  // does not exist. Call it before the command's work starts, so that a bad path fails early.
  void check_paths(const std::vector<std::string>& inputs) const;
  // Writes the reports that the flags ask for. Throws std::system_error if a file cannot be
  // written.
  void write(const page::Page& page) const;
};

}  // namespace kiln::cli
