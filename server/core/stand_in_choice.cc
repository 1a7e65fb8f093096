#include "server/core/stand_in_choice.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "server/core/results.h"

namespace kiln {
namespace {

constexpr const char* kForwardingNote =
    "the standard headers were taken as libcu++'s own, since Kiln's gave: ";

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

// Whether the error with the full set was the stand-ins' doing, and the other is the program's own.
bool gets_further(const v1::TargetResult& full, const v1::TargetResult& forwarding) {
  if (contains(full.error().message(), "conflicts with using-declaration")) return true;
  const auto first_is_in = [](const v1::TargetResult& one, const v1::TargetResult& other) {
    const v1::Diagnostic* first = first_error_in(one);
    return first != nullptr && std::ranges::any_of(other.diagnostics(), [&](const auto& each) {
             return each.line() == first->line() && each.message() == first->message();
           });
  };
  // Any other code comes from an assertion or a later stage.
  return !first_is_in(full, forwarding) &&
         (first_is_in(forwarding, full) ||
          !has(std::array{v1::COMPILE_FAILED, v1::HEADER_NOT_FOUND}, forwarding.error().code()));
}

bool take_forwarding(v1::TargetResult& result, const CompileWith& compile) try {
  v1::TargetResult tried = result;
  tried.clear_error();
  tried.clear_diagnostics();
  if (!compile(StandIns::kForwarding, tried)) return false;
  if (tried.has_error() && !gets_further(result, tried)) return false;
  add_note(result.error(), kForwardingNote + result.error().message(), tried);
  result = std::move(tried);
  return true;
} catch (const Refusal& refusal) {
  if (refusal.error().code() == v1::NOT_CACHED) throw;
  return false;
}

}  // namespace

bool used_forwarding(const v1::TargetResult& result) {
  return std::ranges::any_of(result.diagnostics(), [](const v1::Diagnostic& each) {
    return each.message().starts_with(kForwardingNote);
  });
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
