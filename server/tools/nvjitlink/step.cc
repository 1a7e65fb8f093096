#include "server/tools/nvjitlink/step.h"

#include "common/base/clock.h"
#include "common/base/errors.h"
#include "common/base/path_text.h"
#include "common/base/text.h"
#include "common/nvjitlink/messages.h"
#include "server/tools/diagnostics/log_parser.h"
#include "server/tools/nvjitlink/description.h"
#include "server/tools/nvjitlink/failure.h"

namespace kiln {
namespace {

// A RawLink, less the binaries that are outputs of their own.
constexpr const char* kCallsOutput = "calls";
constexpr std::pair<LinkPart, const char*> kBinaries[] = {
    {kLinkedCubin, kCubinOutput}, {kLinkedPtx, kPtxOutput}, {kLinkedLtoIr, "linked-lto-ir"}};

std::string target_in(const LinkCall& call) {
  std::string target;
  for (std::string_view option : call.options) {
    if (consume(option, "-arch=")) target = parse_target(option).value_or(Target{}).name();
  }
  return target;
}

}  // namespace

LinkStep::LinkStep(LibraryTool& tool, LibraryBuild build, LinkPlan plan)
    : Step(tool), nvjitlink_(tool), build_(std::move(build)), plan_(std::move(plan)) {
  // Names are in the logs, and in the linked LTO IR.
  for (const LinkCall::Input& input : plan_.call.inputs)
    labels_.push_back(fmt::format("{} {}", input.kind, input.name ? "named " + *input.name : ""));
  for (const v1::LinkRequest::SourceFile& file : plan_.source_files)
    labels_.push_back(fmt::format("{} {} {}", file.size(), file.modified(), file.path()));
  key_ = key_of(LinkStep::key_fields());
}

std::string LinkStep::name() const { return join(plan_.caller_names, " + "); }

KeyFields LinkStep::key_fields() const {
  KeyFields fields = {{"tool", nvjitlink_.name()},
                      {"key format", "1"},
                      {"build", build_.id},
                      {"calls", plan_.call.complete ? "whole" : "add only"},
                      {"mode", plan_.strict ? "strict" : "forgiving"}};
  for (const std::string& option : plan_.call.options) fields.emplace_back("option", option);
  auto label = labels_.begin();
  for (const LinkCall::Input& input : plan_.call.inputs) {
    fields.emplace_back("input", *label++);
    fields.emplace_back("data", input.data);
  }
  while (label != labels_.end()) fields.emplace_back("source file", *label++);
  return fields;
}

Outcome LinkStep::run(const Waiters& waiters) {
  const auto write_request = [&](wire::Writer& request) {
    write_link_call(request, plan_.call);
    request.number(plan_.source_files.size());
    for (const v1::LinkRequest::SourceFile& file : plan_.source_files)
      request.text(file.path()).number(file.size()).number(static_cast<uint64_t>(file.modified()));
  };
  LinkOutput output;
  std::vector<std::string> examined;
  std::vector<std::string> opened;
  const auto take_output = [&](wire::Reader& message) {
    output = read_link_output(message);
    examined = message.texts();
    opened = message.texts();
  };
  const std::string first = plan_.call.inputs.empty() ? "" : plan_.call.inputs[0].name.value_or("");
  const Clock::time_point start = Clock::now();
  nvjitlink_.run(build_, {first, waiters, write_request, take_output});
  if (!opened.empty()) {
    throw Refusal(v1::INVALID_OPTION,
                  fmt::format("a link may not read or write files, but this one tried to open {}",
                              printable(opened[0])));
  }
  if (ran_out_of_memory(output.parts[kErrorLog].data))
    throw Refusal(v1::COMPILE_OUT_OF_MEMORY, "nvJitLink could not allocate memory");

  Outcome outcome{.name = valid_utf8(base_name(first)),
                  .target = target_in(plan_.call),
                  .cuda_version = parse_cuda_version(build_.version),
                  .status = status_of(output),
                  .seconds = seconds_since(start)};
  if (has(plan_.call.options, "-time")) {
    outcome.reuse = Outcome::Reuse::kShare;
    outcome.why_not_stored = "its log holds timings (-time)";
  }
  for (const auto& [part, output_name] : kBinaries)
    outcome.add_output(output_name, std::exchange(output.parts[part].data, ""));
  v1::RawLink calls = to_message(std::move(output));
  calls.mutable_examined_files()->Add(examined.begin(), examined.end());
  outcome.add_output(kCallsOutput, calls.SerializeAsString());
  return outcome;
}

std::optional<Description> LinkStep::describe(const Outcome& outcome) const {
  return describe_link(plan_, build_.id, outcome);
}

void LinkStep::present(const Outcome& outcome, v1::TargetResult& result) const {
  v1::RawLink raw;
  if (!raw.ParseFromString(std::string(outcome.output(kCallsOutput))) ||
      raw.parts_size() != kLinkPartCount) {
    throw ServiceError(StatusCode::kInternal, "a link's entry lacks its calls");
  }
  const LinkOutput output = from_message(raw);
  const std::vector<v1::Diagnostic> diagnostics = link_diagnostics(plan_, output);
  result.mutable_diagnostics()->Add(plan_.notes.begin(), plan_.notes.end());
  result.mutable_diagnostics()->Add(diagnostics.begin(), diagnostics.end());
  if (outcome.failed())
    *result.mutable_error() = explain_link_failure(plan_, output, outcome.target, build_.version);
  // Release 1.1 stored some links with duplicate symbols as if they had succeeded.
  if (!plan_.strict && !outcome.failed() && status_of(output) != 0)
    throw Refusal(explain_link_failure(plan_, output, outcome.target, build_.version));
  if (!plan_.strict) return;
  result.set_target(outcome.target);
  for (const auto& [part, output_name] : kBinaries)
    raw.mutable_parts(part)->set_data(std::string(outcome.output(output_name)));
  *result.mutable_raw_link() = std::move(raw);
}

}  // namespace kiln
