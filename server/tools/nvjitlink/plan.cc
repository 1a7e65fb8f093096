#include "server/tools/nvjitlink/plan.h"

#include "common/base/errors.h"
#include "common/base/path_text.h"
#include "common/base/text.h"
#include "common/binary/kinds.h"
#include "common/binary/ptx.h"
#include "common/nvrtc/options.h"
#include "common/nvrtc/source_text.h"
#include "server/tools/nvjitlink/input_check.h"

namespace kiln {
namespace {

const std::string& without_nul(const std::string& text, v1::ErrorCode code) {
  if (text.find('\0') == std::string::npos) return text;
  throw Refusal(code, fmt::format("'{}' holds a NUL byte", printable(text)));
}

const std::string& text_of(const v1::Program& program) {
  return program.has_source() ? program.source() : program.source_data();
}

bool wants_ptx(const v1::LinkRequest& request, const Target& target) {
  return request.output() == v1::PTX || target.is_virtual || has(request.options(), "-ptx");
}

LinkPlan plan_for(const Target& target) {
  return {.call = {.options = {"-arch=" + target.name()}, .stop_at_failure = true},
          .target = target.name()};
}

// nvcc passes these on to ptxas.
constexpr std::string_view kUnsupportedForPtx =
    "--device-c --relocatable-device-code --extensible-whole-program --dopt --Ofast-compile "
    "--device-stack-protector --jump-table-density";

// Of NVRTC's and nvcc's options, few say anything to an assembler.
void add_assembly_option(const Option& option, LinkPlan& plan) {
  const std::string spelt = join(option.arguments, " ");
  if (option.spec == nullptr)
    throw Refusal(v1::INVALID_OPTION, fmt::format("'{}' is not an option for PTX", spelt));
  std::vector<std::string>& options = plan.call.options;
  if (option.is(OptionRole::kPtxas)) {
    const std::string list = replace_all(option.value, " ", ",");
    for (const std::string_view each : split(list, ','))
      options.push_back(fmt::format("-Xptxas={}", each));
  } else if (option.spec->name() == "--maxrregcount") {
    options.push_back("-maxrregcount=" + option.value);
  } else if (option.spec->name() == "--fmad") {
    options.push_back("-Xptxas=--fmad=" + (option.value.empty() ? "true" : option.value));
  } else if (has(split(kUnsupportedForPtx, ' '), option.spec->name()) && option.value != "false") {
    throw Refusal(v1::INVALID_OPTION,
                  fmt::format("'{}' would change how PTX is assembled, which Kiln cannot do: leave "
                              "it out, or use `kiln link`",
                              spelt));
  } else if (option.is(OptionRole::kEmbedsPaths)) {
    options.emplace_back(option.spec->name() == "--device-debug" ? "-g" : "-lineinfo");
  } else if (!option.is(OptionRole::kArchitecture)) {
    v1::Diagnostic& note = plan.notes.emplace_back();
    note.set_severity(v1::Diagnostic::NOTE);
    note.set_message(fmt::format("'{}' was dropped: it means nothing to PTX", spelt));
  }
}

}  // namespace

void LinkPlan::add_input(const std::string& name, std::string data, v1::LinkInput::Kind kind) {
  const std::string& shown = caller_names.emplace_back(
      name.empty() ? fmt::format("input {}", call.inputs.size() + 1) : name);
  if (kind == v1::LinkInput::KIND_UNSPECIFIED) kind = kind_of_binary(data);
  if (kind == v1::LinkInput::KIND_UNSPECIFIED || kind == v1::LinkInput::PTX) {
    if (std::optional<std::string> repaired = repair_text(data)) data = std::move(*repaired);
    if (is_ptx(data)) {
      kind = v1::LinkInput::PTX;
      data.erase(data.find_last_not_of('\0') + 1);
      check_whole_text(data, shown);
    }
  }
  const InputCheck check = check_input(kind, data);
  if (!check.fault.empty()) {
    v1::Error error = make_error(v1::INVALID_INPUT, check.fault);
    error.set_file(shown);
    throw Refusal(error);
  }
  if (kind == v1::LinkInput::LTO_IR && !has(call.options, "-lto"))
    call.options.emplace_back("-lto");
  if (check.has_linked_code) {
    v1::Diagnostic& note = notes.emplace_back();
    note.set_severity(v1::Diagnostic::WARNING);
    note.set_message(shown + " has code that is not relocatable (-rdc=true), which is left out");
  }
  // A bare name, so that the link hits from any folder.
  call.inputs.push_back(
      {kind, std::string(base_name(without_nul(shown, v1::INVALID_INPUT))), std::move(data)});
}

LinkPlan plan_strict_link(const v1::LinkRequest& request) {
  if (!request.targets().empty() || !request.target_devices().empty() || request.lto() ||
      request.output() != v1::CUBIN ||
      std::ranges::any_of(request.inputs(), &v1::LinkInput::has_program)) {
    throw ServiceError(
        StatusCode::kInvalidArgument,
        "a strict link has options and data alone: no target, output, lto or program");
  }
  LinkPlan plan{.call = {.complete = !request.add_only()},
                .source_files = {request.source_files().begin(), request.source_files().end()},
                .strict = true};
  for (const std::string& option : request.options())
    plan.call.options.push_back(without_nul(option, v1::INVALID_OPTION));
  for (const v1::LinkInput& input : request.inputs()) {
    plan.caller_names.push_back(without_nul(input.name(), v1::INVALID_INPUT));
    plan.call.inputs.push_back({input.kind(),
                                input.has_name() ? std::optional(input.name()) : std::nullopt,
                                input.data()});
  }
  return plan;
}

LinkPlan plan_link(const v1::LinkRequest& request, const Target& target) {
  if (request.output() == v1::LTO_IR)
    throw Refusal(v1::INVALID_OPTION, "a link makes a cubin, a fatbin or PTX, not LTO IR");
  LinkPlan plan = plan_for(target);
  if (wants_lto(request, target)) plan.call.options.emplace_back("-lto");
  if (wants_ptx(request, target)) plan.call.options.emplace_back("-ptx");
  for (const std::string& option : request.options()) {
    if (option.starts_with("-arch"))
      throw Refusal(v1::INVALID_OPTION, fmt::format("give '{}' as the link's target", option));
    if (option != "-lto" && option != "-ptx")
      plan.call.options.push_back(without_nul(option, v1::INVALID_OPTION));
  }
  return plan;
}

LinkPlan plan_assembly(const v1::Program& program, const Target& target, v1::OutputKind kind) {
  if (kind != v1::CUBIN || target.is_virtual) {
    throw Refusal(
        v1::INVALID_OPTION,
        fmt::format(
            "the program is PTX already, so it can only be assembled, for an sm_ target such as {}",
            target.name()));
  }
  LinkPlan plan = plan_for(target);
  for (const Option& option : parse_options({program.options().begin(), program.options().end()}))
    add_assembly_option(option, plan);
  for (const std::string& option : plan.call.options) without_nul(option, v1::INVALID_OPTION);
  plan.add_input(program.name(), text_of(program));
  plan.is_assembly = true;
  return plan;
}

bool is_ptx(const v1::Program& program) {
  const std::string& text = text_of(program);
  const std::optional<std::string> repaired = repair_text(text);
  return is_ptx(repaired ? *repaired : text);
}

bool wants_lto(const v1::LinkRequest& request, const Target& target) {
  const auto is_lto_ir = [](const v1::LinkInput& input) {
    return kind_of_binary(input.data()) == v1::LinkInput::LTO_IR;
  };
  return request.lto() || has(request.options(), "-lto") || wants_ptx(request, target) ||
         std::ranges::any_of(request.inputs(), is_lto_ir);
}

}  // namespace kiln
