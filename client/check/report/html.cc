#include "client/check/report/formats.h"
#include "client/check/report/page_template.h"
#include "common/base/json.h"
#include "common/base/text.h"

namespace kiln::cli {

std::string as_html(const page::Page& page) {
  // With no "<" in it, no name can end the script element.
  return replace_all(kPageTemplate, "{{data}}", replace_all(to_json(page), "<", "\\u003c"));
}

}  // namespace kiln::cli
