#include "server/core/results.h"

#include "common/base/text.h"
#include "common/launch/devices.h"
#include "common/launch/verdicts.h"
#include "server/tools/diagnostics/failure.h"
#include "server/tools/diagnostics/log_parser.h"

namespace kiln {
namespace {

std::vector<v1::Diagnostic> diagnostics_for(const Plan& plan, const Entry& entry) {
  // Such a name would pass for the start of another diagnostic, so it is left out of the parse.
  const std::string& name = plan.call.name;
  const bool misleads = contains(name, "\n") || contains(name, "): ");
  constexpr std::string_view kStandIn = "<the program>";
  std::vector<v1::Diagnostic> diagnostics =
      parse_log(misleads ? replace_all(entry.log, name, kStandIn) : entry.log);
  for (v1::Diagnostic& diagnostic : diagnostics) {
    if (misleads && diagnostic.file() == kStandIn) diagnostic.set_file(name);
    if (!diagnostic.file().empty())
      diagnostic.set_file(valid_utf8(plan.shown_file(diagnostic.file())));
    diagnostic.set_message(valid_utf8(plan.paths.shown(diagnostic.message())));
    diagnostic.set_context(valid_utf8(plan.paths.shown(diagnostic.context())));
  }
  return diagnostics;
}

// With no launch to refuse, a stub is still worth a warning, and a program of nothing else a
// refusal.
void report_stubs(const v1::Artifact& artifact, v1::TargetResult& result) {
  const auto is_stub = [](const v1::Kernel& kernel) { return !kernel.stub_message().empty(); };
  const bool only_stubs = std::ranges::all_of(artifact.kernels(), is_stub);
  for (const v1::Kernel& kernel : artifact.kernels()) {
    if (!is_stub(kernel)) continue;
    v1::Verdict verdict = validate_stub(artifact, kernel, result.device());
    v1::Diagnostic& warning = *result.add_diagnostics();
    warning.set_severity(v1::Diagnostic::WARNING);
    warning.set_message(verdict.error().message());
    if (only_stubs) *result.add_verdicts() = std::move(verdict);
  }
}

}  // namespace

v1::Artifact artifact_of(const Entry& entry, bool omit_binary) {
  v1::Artifact artifact = entry.artifact;
  if (!omit_binary) artifact.set_binary(entry.binary);
  return artifact;
}

void fill_result(const v1::CompileRequest& request, const Plan& plan, const Entry& entry,
                 v1::TargetResult& result) {
  const std::vector<v1::Diagnostic> diagnostics = diagnostics_for(plan, entry);
  result.mutable_diagnostics()->Add(plan.notes.begin(), plan.notes.end());
  result.mutable_diagnostics()->Add(diagnostics.begin(), diagnostics.end());
  if (plan.strict) {
    v1::RawOutput& raw = *result.mutable_raw();
    raw.set_result(entry.result);
    raw.set_log(plan.paths.shown(entry.log));
    if (!request.omit_binary()) raw.set_ptx(entry.ptx);
  }
  if (entry.failed()) {
    *result.mutable_error() = explain_failure(entry.result, diagnostics, plan.target);
    return;
  }
  if (!result.has_device()) {
    result.set_target(entry.artifact.target());
    *result.mutable_device() =
        device_of_architecture(parse_target(result.target()).value_or(Target{.sm = 10}).sm);
  }
  *result.mutable_artifact() = artifact_of(entry, request.omit_binary());
  *result.mutable_verdicts() =
      validate_all(entry.artifact, request.launches(), request.devices(), result.device());
  if (request.launches().empty()) report_stubs(entry.artifact, result);
}

}  // namespace kiln
