// Formats the report of `kiln run --as` for people. Long lists are cut short, and only the JSON
// report is complete.
#pragma once

#include "client/console/reports.pb.h"

namespace kiln::emulating {

std::string as_text(const reports::AsGpu& report, bool has_program_failed);
// Returns Markdown that is short enough for a comment on a pull request.
std::string as_markdown(const reports::AsGpu& report, bool has_program_failed);

}  // namespace kiln::emulating
