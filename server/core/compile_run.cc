#include "server/core/compile_run.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/binary/code_traits.h"
#include "common/launch/budget.h"
#include "common/launch/devices.h"
#include "common/launch/parameters.h"
#include "server/core/compile_fixes.h"
#include "server/core/explain.h"
#include "server/core/guarded_kernels.h"
#include "server/core/launch_fixes.h"
#include "server/core/program_text.h"
#include "server/core/results.h"
#include "server/core/stand_in_choice.h"
#include "server/tools/nvjitlink/step.h"
#include "server/tools/nvrtc/normalise.h"
#include "server/tools/nvrtc/step.h"

namespace kiln {
namespace {

std::optional<Target> target_in_options(const v1::Program& program) {
  return target_in(parse_options({program.options().begin(), program.options().end()}));
}

CommonFields fields_of(const v1::CompileRequest& request, v1::Priority unspecified) {
  if (!request.has_program())
    throw ServiceError(StatusCode::kInvalidArgument, "the request has no program");
  if (request.targets().empty() && request.target_devices().empty() && !request.strict() &&
      !target_in_options(request.program())) {
    throw ServiceError(StatusCode::kInvalidArgument, "the request names no target");
  }
  CommonFields fields(request, unspecified);
  fields.cache_only = fields.cache_only || request.has_offered_files();
  return fields;
}

void note_trials_cut_short(v1::TargetResult& result) {
  v1::Diagnostic& note = *result.add_diagnostics();
  note.set_severity(v1::Diagnostic::WARNING);
  note.set_message(
      "'--trial-time', or the daemon's load, cut short the search for fixes, other targets and "
      "stubs, so some may be missing; asking again goes on from where it stopped");
}

}  // namespace

CompileRun::CompileRun(CallScope& scope, const v1::CompileRequest& request,
                       v1::Priority unspecified)
    : RequestRun(scope, fields_of(request, unspecified)), request_(request) {}

std::unique_ptr<Step> CompileRun::plan(size_t index, v1::TargetResult& result,
                                       StandIns stand_ins) const {
  const v1::Program& program = request_.program();
  const auto resolve = [&] {
    const std::optional<Target> target = resolve_target(
        index, [&] { return target_in_options(program); }, result);
    const auto suits = [&](const std::string& name) {
      return is_for_architecture(name, target->sm);
    };
    if (target && !request_.only_for().empty() &&
        std::ranges::count_if(request_.only_for(), suits) == 0)
      throw Refusal(v1::INCOMPATIBLE_DEVICE, "it is only for " + join(request_.only_for(), ", "));
    return target;
  };
  Tools& tools = scope().tools;
  if (!request_.strict() && is_ptx(program)) {
    LinkPlan plan = plan_assembly(program, resolve().value(), output());
    return std::make_unique<LinkStep>(tools.nvjitlink, build_of(tools.nvjitlink), std::move(plan));
  }
  Toolchain& nvrtc = toolchain();
  auto step = std::make_unique<NvrtcStep>(tools.nvrtc, nvrtc,
                                          make_plan(program, resolve(), output(), request_.strict(),
                                                    nvrtc.info, scope().limits, stand_ins),
                                          scope().files);
  if (may_not_wait()) step->inputs().keep_off_disk();
  return step;
}

void CompileRun::make(size_t index, v1::TargetResult& result) {
  const v1::Program& program = request_.program();
  SharedEntry entry;
  choose_stand_ins(result, [&](StandIns stand_ins, v1::TargetResult& tried) {
    entry = get(*plan(index, tried, stand_ins), omits_binary(), tried);
  });
  const bool from_ptx = !request_.strict() && is_ptx(program);
  if (!request_.strict() && !from_ptx) refuse_lost_macros(program, *entry, result);
  if (from_ptx && result.has_artifact())
    add_parameter_kinds(parameter_kinds_in(source_text_of(program)), *result.mutable_artifact());
  if (request_.omit_binary() && result.has_raw()) result.mutable_raw()->clear_ptx();
}

void CompileRun::compare(Repeated<v1::TargetResult>& results) {
  RequestRun::compare(results);
  if (!gets_trials() && !request_.strict()) compare_failures(request_.program(), results);
}

void CompileRun::judge(v1::TargetResult& result) {
  const v1::Program& program = request_.program();
  const bool from_source = !request_.strict() && result.origin() != v1::ORIGIN_UNSPECIFIED;
  // The Trials object is created only when there is a problem, so that a plain hit costs nothing.
  std::optional<Trials> made;
  const auto trials = [&]() -> Trials* {
    if (!made && from_source && gets_trials() && !is_ptx(program))
      made.emplace(scope(), toolchain(), reach());
    return made ? &*made : nullptr;
  };
  if (result.has_error() && trials() != nullptr) try_compile_fixes(program, result, *made);
  if (std::ranges::any_of(result.artifact().kernels(), may_be_guarded) && trials() != nullptr)
    try_idle_kernels(program, *result.mutable_artifact(), *made);
  RequestRun::judge(result);
  if (result.has_artifact()) {
    if (from_source && (result.artifact().kernels().empty() || error_of(result) != nullptr))
      add_launch_fixes(request_, result, trials());
    apply_budget(request_.budget(), result);
  }
  if (made && made->cut_short()) note_trials_cut_short(result);
  // The request is then run again with compiles allowed, so that a hit gives the same warnings and
  // fixes as the original compile.
  if (made && made->missed() && !request_.cache_only())
    throw Refusal(v1::NOT_CACHED, "a trial is not in the cache");
}

v1::Explanation CompileRun::explain(size_t index) {
  v1::Explanation explanation;
  v1::TargetResult resolved;
  try {
    const auto find = [&](StandIns stand_ins, v1::TargetResult& tried) {
      const std::unique_ptr<Step> step = plan(index, tried, stand_ins);
      const Found found = scope().cache.find(step->key(), step->inputs(), Reach::kShared);
      if (found) step->present(found.entry->outcome, tried);
    };
    explain_step(*plan(index, resolved, choose_stand_ins(resolved, find)), scope().cache,
                 scope().requester, explanation);
  } catch (const Refusal& refusal) {
    *explanation.mutable_error() = refusal.error();
  }
  explanation.set_target(resolved.target());
  return explanation;
}

}  // namespace kiln
