// A report as a file. Names in it stay text.
#pragma once

#include "client/check/report/page.pb.h"

namespace kiln::cli {

// One page, which loads nothing.
std::string as_html(const page::Page& page);
// Short enough for a comment on a pull request.
std::string as_markdown(const page::Page& page);

}  // namespace kiln::cli
