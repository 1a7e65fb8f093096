#include "server/core/results.h"

#include "common/base/digest.h"
#include "common/base/errors.h"
#include "common/binary/ptx.h"
#include "common/launch/devices.h"
#include "common/launch/parameters.h"
#include "common/launch/validate.h"
#include "server/tools/nvrtc/host_options.h"

namespace kiln {
namespace {

std::pair<v1::OutputKind, std::string_view> binary_of(const Outcome& outcome) {
  for (const auto& [kind, name] : {std::pair{v1::CUBIN, kCubinOutput},
                                   {v1::LTO_IR, kLtoIrOutput},
                                   {v1::FATBIN, kFatbinOutput}}) {
    if (!outcome.output(name).empty()) return {kind, outcome.output(name)};
  }
  const std::string_view ptx = outcome.output(kPtxOutput);
  return {v1::PTX, ptx.substr(0, ptx.find('\0'))};
}

v1::Artifact read_binary(v1::OutputKind kind, std::string_view binary) {
  v1::Artifact artifact;
  artifact.set_loadable(kind != v1::LTO_IR);
  try {
    if (kind == v1::CUBIN) artifact = read_cubin(binary);
    if (kind == v1::PTX) artifact = read_ptx(binary);
  } catch (const Refusal& refusal) {
    // It is the tool's output all the same, and the driver may well load it.
    artifact.set_unread_reason(refusal.error().message());
  }
  artifact.set_kind(kind);
  artifact.set_binary_bytes(binary.size());
  return artifact;
}

v1::Artifact describe_entry(const Entry& entry) {
  const Outcome& outcome = entry.outcome;
  const auto [kind, binary] = binary_of(outcome);
  v1::Artifact artifact = read_binary(kind, binary);
  add_parameter_kinds(outcome.output(kParameterKindsOutput), artifact);
  for (const auto& [expression, symbol] : outcome.lowered_names)
    (*artifact.mutable_lowered_names())[expression] = symbol;
  artifact.set_id(to_hex(entry.id));
  if (!outcome.target.empty()) artifact.set_target(outcome.target);
  if (outcome.cuda_version != 0) artifact.set_cuda_version(outcome.cuda_version);
  artifact.set_compile_seconds(outcome.seconds);
  return artifact;
}

// For a request with no launches. Adds a warning for each stub, and also failing verdicts if all
// the kernels are stubs.
void report_stubs(const v1::Artifact& artifact, v1::TargetResult& result) {
  const auto is_stub = [](const v1::Kernel& kernel) { return !kernel.stub_message().empty(); };
  const bool only_stubs = std::ranges::all_of(artifact.kernels(), is_stub);
  for (const v1::Kernel& kernel : artifact.kernels()) {
    if (!is_stub(kernel) && kernel.real_code_in().empty()) continue;
    v1::Diagnostic& warning = *result.add_diagnostics();
    warning.set_severity(v1::Diagnostic::WARNING);
    warning.set_message(stub_error(kernel, artifact.target()).message());
    if (only_stubs) *result.add_verdicts() = validate_kernel(artifact, kernel, {}, result.device());
  }
}

// The request checks each target's own device, so a target that fits after a recompile fits too.
void offer_all_targets(v1::Error& error) {
  auto& targets = *error.mutable_fits_on();
  targets.MergeFrom(error.fits_if_compiled_for());
  std::ranges::sort(targets, {}, [](const std::string& name) { return parse_target(name)->sm; });
}

}  // namespace

v1::Artifact artifact_of(const Entry& entry, bool omit_binary) {
  v1::Artifact artifact = entry.artifact.get([&] { return describe_entry(entry); });
  if (!omit_binary) artifact.set_binary(std::string(binary_of(entry.outcome).second));
  return artifact;
}

void refuse_lost_macros(const v1::Program& program, const Entry& entry, v1::TargetResult& result) {
  try {
    check_host_macros(program, entry.outcome.output(kHostMacrosOutput));
  } catch (const Refusal& refusal) {
    result.clear_artifact();
    result.clear_diagnostics();
    *result.mutable_error() = refusal.error();
  }
}

const v1::Diagnostic* first_error_in(const v1::TargetResult& result) {
  const auto found =
      std::ranges::find(result.diagnostics(), v1::Diagnostic::ERROR, &v1::Diagnostic::severity);
  return found == result.diagnostics().end() ? nullptr : &*found;
}

void add_verdicts(const Repeated<v1::Launch>& launches, const Repeated<v1::Device>& devices,
                  v1::TargetResult& result) {
  const v1::Artifact& artifact = result.artifact();
  if (!result.has_device()) {
    result.set_target(artifact.target());
    *result.mutable_device() =
        device_of_architecture(parse_target(result.target()).value_or(Target{.sm = 10}).sm);
  }
  *result.mutable_verdicts() = validate_all(artifact, launches, devices, result.device());
  for (v1::Verdict& verdict : *result.mutable_verdicts()) {
    if (devices.empty() && verdict.has_error()) offer_all_targets(*verdict.mutable_error());
  }
  if (launches.empty()) report_stubs(artifact, result);
}

}  // namespace kiln
