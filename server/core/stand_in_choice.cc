#include "server/core/stand_in_choice.h"

#include "common/base/text.h"
#include "server/tools/nvrtc/stand_in_integers.h"
#include "server/tools/nvrtc/stand_in_maths.h"

namespace kiln {
namespace {

bool lacks_host_header(const v1::Error& error) {
  return error.code() == v1::HEADER_NOT_FOUND && !error.names().empty() &&
         is_host_header(error.names(0));
}

StandIns with_what_it_lacks(StandIns stand_ins, const v1::TargetResult& result) {
  if (lacks_host_header(result.error())) stand_ins.empty_host_headers = true;
  for (const v1::Diagnostic& diagnostic : result.diagnostics()) {
    if (diagnostic.severity() != v1::Diagnostic::ERROR) continue;
    if (declares_integer_types(diagnostic.file())) stand_ins.host_integers_everywhere = true;
    if (needs_renamed_pow(diagnostic)) stand_ins.renamed_pow = true;
  }
  return stand_ins;
}

void note_empty_host_headers(const v1::Error& missing, v1::TargetResult& result) {
  if (result.error().code() == v1::HEADER_NOT_FOUND && result.error().names().empty())
    result.mutable_error()->add_names(missing.names(0));
  v1::Diagnostic& note = *result.add_diagnostics();
  note.set_severity(v1::Diagnostic::NOTE);
  note.set_file(missing.file());
  note.set_line(missing.line());
  note.set_message(
      fmt::format("<{}> and the host's other headers were taken as empty", missing.names(0)));
}

}  // namespace

StandIns choose_stand_ins(v1::TargetResult& result, const CompileWith& compile) {
  StandIns stand_ins;
  std::optional<v1::Error> missing_host_header;
  compile(stand_ins, result);
  // Strict mode has raw output, and no stand-ins.
  while (result.has_error() && !result.has_raw()) {
    const StandIns next = with_what_it_lacks(stand_ins, result);
    if (next == stand_ins) break;
    if (!missing_host_header && next.empty_host_headers) missing_host_header = result.error();
    result.clear_error();
    result.clear_diagnostics();
    stand_ins = next;
    compile(stand_ins, result);
  }
  if (missing_host_header) note_empty_host_headers(*missing_host_header, result);
  return stand_ins;
}

}  // namespace kiln
