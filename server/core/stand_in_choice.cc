#include "server/core/stand_in_choice.h"

#include "common/base/text.h"
#include "server/tools/nvrtc/stand_ins.h"

namespace kiln {

void compile_past_host_headers(v1::TargetResult& result, const std::function<void(bool)>& compile) {
  compile(false);
  const v1::Error missing = result.error();
  if (result.has_raw() || missing.code() != v1::HEADER_NOT_FOUND || missing.names().empty() ||
      !is_host_header(missing.names(0))) {
    return;
  }
  result.clear_error();
  result.clear_diagnostics();
  compile(true);
  if (result.error().code() == v1::HEADER_NOT_FOUND && result.error().names().empty())
    result.mutable_error()->add_names(missing.names(0));
  v1::Diagnostic& note = *result.add_diagnostics();
  note.set_severity(v1::Diagnostic::NOTE);
  note.set_file(missing.file());
  note.set_line(missing.line());
  note.set_message(
      fmt::format("<{}> and the host's other headers were taken as empty", missing.names(0)));
}

}  // namespace kiln
