#include "server/core/stand_in_choice.h"

#include "common/base/errors.h"
#include "common/base/text.h"

namespace kiln {
namespace {

void add_note(const v1::Error& at, const std::string& message, v1::TargetResult& result) {
  v1::Diagnostic& note = *result.add_diagnostics();
  note.set_severity(v1::Diagnostic::NOTE);
  note.set_file(at.file());
  note.set_line(at.line());
  note.set_message(message);
}

void compile_with_empty_host_headers(v1::TargetResult& result, const CompileWith& compile) {
  const v1::Error missing = result.error();
  result.clear_error();
  result.clear_diagnostics();
  compile(StandIns::kWithEmptyHostHeaders, result);
  if (result.error().code() == v1::HEADER_NOT_FOUND && result.error().names().empty())
    result.mutable_error()->add_names(missing.names(0));
  add_note(missing,
           fmt::format("<{}> and the host's other headers were taken as empty", missing.names(0)),
           result);
}

// If that fails too, the first error stands, unless it was the stand-ins' own doing.
bool take_forwarding(v1::TargetResult& result, const CompileWith& compile) try {
  v1::TargetResult tried = result;
  tried.clear_error();
  tried.clear_diagnostics();
  if (!compile(StandIns::kForwarding, tried)) return false;
  if (tried.has_error() && !clashes_with_stand_ins(result.error())) return false;
  add_note(result.error(),
           "the standard headers were taken as libcu++'s own, since Kiln's gave: " +
               result.error().message(),
           tried);
  result = std::move(tried);
  return true;
} catch (const Refusal& refusal) {
  if (refusal.error().code() == v1::NOT_CACHED) throw;
  return false;
}

}  // namespace

bool clashes_with_stand_ins(const v1::Error& error) {
  return contains(error.message(), "conflicts with using-declaration");
}

StandIns choose_stand_ins(v1::TargetResult& result, const CompileWith& compile) {
  const SharedEntry first = compile(StandIns::kFull, result);
  const v1::Error& error = result.error();
  if (result.has_raw()) return StandIns::kFull;
  if (error.code() == v1::HEADER_NOT_FOUND && !error.names().empty() &&
      is_host_header(error.names(0))) {
    compile_with_empty_host_headers(result, compile);
    return StandIns::kWithEmptyHostHeaders;
  }
  const bool may_differ = error.code() == v1::COMPILE_FAILED && first &&
                          std::ranges::any_of(first->outcome.manifest, does_more_than_forward);
  return may_differ && take_forwarding(result, compile) ? StandIns::kForwarding : StandIns::kFull;
}

}  // namespace kiln
