#include "client/check/report/formats.h"

#include "client/check/report/page_template.h"
#include "client/console/command.h"
#include "common/base/files.h"
#include "common/base/json.h"

namespace kiln::cli {

std::string as_html(const page::Page& page) {
  // Escaping "<" keeps a name in the data from closing the script element.
  return replace_all(kPageTemplate, "{{data}}", replace_all(to_json(page), "<", "\\u003c"));
}

void ReportFlags::check_paths(const std::vector<std::string>& inputs) const {
  for (const fs::path report : {html, markdown}) {
    if (report.empty()) continue;
    if (report.has_parent_path() && !fs::is_directory(report.parent_path()))
      throw UsageError("there is no folder for " + report.string());
    for (const std::string& input : inputs) {
      std::error_code either_missing;
      if (fs::equivalent(input, report, either_missing))
        throw UsageError("the report would overwrite " + input);
    }
  }
  if (!html.empty() && html == markdown) throw UsageError("each report needs a file of its own");
}

void ReportFlags::write(const page::Page& page) const {
  if (!html.empty()) write_file(html, as_html(page));
  if (!markdown.empty()) write_file(markdown, as_markdown(page));
}

}  // namespace kiln::cli
