#include "server/core/link_run.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/parameters.h"
#include "server/core/results.h"
#include "server/core/stand_in_choice.h"
#include "server/tools/nvjitlink/failure.h"
#include "server/tools/nvjitlink/lto_duplicates.h"
#include "server/tools/nvjitlink/step.h"
#include "server/tools/nvrtc/step.h"

namespace kiln {
namespace {

bool needs_compile(const v1::LinkInput& input) {
  return input.has_program() && !is_ptx(input.program());
}

void add_input(const v1::LinkInput& input, v1::TargetResult& compiled, LinkPlan& plan) {
  const v1::Program& program = input.program();
  if (compiled.has_artifact()) {
    plan.add_input(program.name(), std::move(*compiled.mutable_artifact()->mutable_binary()));
  } else if (input.has_program()) {
    plan.add_input(program.name(), program.has_source() ? program.source() : program.source_data());
  } else {
    plan.add_input(input.name(), input.data(), input.kind());
  }
}

}  // namespace

LinkRun::LinkRun(CallScope& scope, const v1::LinkRequest& request)
    : RequestRun(scope, {request, v1::INTERACTIVE}), request_(request) {
  check_count("the number of inputs", request.inputs_size(), scope.limits.batch, "--max-batch");
  if (request.strict()) return;
  if (request.inputs().empty())
    throw ServiceError(StatusCode::kInvalidArgument, "the request has no inputs");
  if (request.targets().empty() && request.target_devices().empty())
    throw ServiceError(StatusCode::kInvalidArgument, "the request names no target");
}

void LinkRun::make(size_t index, v1::TargetResult& result) {
  LibraryTool& nvjitlink = scope().tools.nvjitlink;
  if (request_.strict()) {
    LinkStep step(nvjitlink, build_of(nvjitlink, request_.linker()), plan_strict_link(request_));
    get(step, omits_binary(), result);
    return;
  }
  const Target target = resolve_target(
                            index, [] { return std::nullopt; }, result)
                            .value();
  const LibraryBuild linker = build_of(nvjitlink, request_.linker());
  LinkPlan plan = plan_link(request_, target);
  std::vector<v1::TargetResult> compiled = compile_sources(target);
  for (int i = 0; i < request_.inputs_size(); ++i) {
    const v1::LinkInput& input = request_.inputs(i);
    v1::TargetResult& source = compiled[static_cast<size_t>(i)];
    result.mutable_diagnostics()->MergeFrom(source.diagnostics());
    if (source.has_error()) throw Refusal(source.error());
    if (source.has_artifact()) {
      v1::TargetResult::Source& listed = *result.add_sources();
      listed.set_name(input.program().name());
      listed.set_origin(source.origin());
    }
    add_input(input, source, plan);
  }
  link(linker, std::move(plan), result);
  if (!result.has_artifact()) return;
  // The device runtime brings dozens of kernels of its own, which no caller launches.
  Repeated<v1::Kernel>& kernels = *result.mutable_artifact()->mutable_kernels();
  const auto is_runtimes = [](const v1::Kernel& kernel) {
    return contains(kernel.name(), "_cuda_device_runtime_");
  };
  kernels.erase(std::remove_if(kernels.begin(), kernels.end(), is_runtimes), kernels.end());
  for (const v1::TargetResult& source : compiled) {
    const auto& names = source.artifact().lowered_names();
    result.mutable_artifact()->mutable_lowered_names()->insert(names.begin(), names.end());
    add_parameter_kinds(parameter_kinds_of(source.artifact()), *result.mutable_artifact());
  }
}

std::vector<v1::TargetResult> LinkRun::compile_sources(Target target) {
  const v1::OutputKind kind = wants_lto(request_, target) ? v1::LTO_IR : v1::CUBIN;
  target.is_virtual = false;
  std::vector<v1::TargetResult> results(static_cast<size_t>(request_.inputs_size()));
  parallel_for(results.size(), scope().slots / targets() + 1, [&](size_t i) {
    const v1::LinkInput& input = request_.inputs(static_cast<int>(i));
    if (!needs_compile(input)) return;
    v1::Program program = input.program();
    program.add_options("--relocatable-device-code=true");
    Toolchain& nvrtc = toolchain();
    SharedEntry entry;
    choose_stand_ins(results[i], [&](StandIns stand_ins, v1::TargetResult& tried) {
      NvrtcStep step(scope().tools.nvrtc, nvrtc,
                     make_plan(program, target, kind, false, nvrtc.info, scope().limits, stand_ins),
                     scope().files);
      entry = get(step, false, tried);
    });
    refuse_lost_macros(program, *entry, results[i]);
  });
  return results;
}

void LinkRun::link(const LibraryBuild& linker, LinkPlan plan, v1::TargetResult& result) {
  const auto attempt = [&] {
    v1::TargetResult linked;
    LinkStep step(scope().tools.nvjitlink, linker, plan);
    get(step, omits_binary(), linked);
    return linked;
  };
  v1::TargetResult linked = attempt();
  if (!linked.has_error() || needs_device_runtime(linked.error()))
    refuse_hidden_duplicates(linker, plan);
  // Only a failed link shows that the device runtime is needed, since inputs may be compressed.
  // Always linking it would add 190 KB to every other result.
  if (needs_device_runtime(linked.error())) {
    if (const std::optional<fs::path> archive = device_runtime(linker)) {
      plan.add_input(archive->filename(), read_file(*archive));
      linked = attempt();
    } else {
      linked.mutable_error()->clear_fixes();
      add_fix(*linked.mutable_error(),
              "add libcudadevrt.a as an input, or install it for the daemon (NVIDIA's "
              "nvidia-cuda-runtime wheel, or kiln-jit[link])");
    }
  }
  for (const LinkCall::Input& input : plan.call.inputs) {
    if (input.kind == v1::LinkInput::PTX && linked.has_artifact())
      add_parameter_kinds(parameter_kinds_in(input.data), *linked.mutable_artifact());
  }
  result.MergeFrom(linked);
}

void LinkRun::refuse_hidden_duplicates(const LibraryBuild& linker, const LinkPlan& plan) {
  const auto try_link = [&](LinkPlan trial) {
    v1::TargetResult linked;
    LinkStep step(scope().tools.nvjitlink, linker, std::move(trial));
    step.mark_as_trial();
    get(step, false, linked);
    return linked;
  };
  std::optional<LinkPlan> listing = plan_listing_lto_functions(plan);
  if (!listing) return;
  std::optional<LinkPlan> finding =
      plan_finding_duplicates(plan, try_link(std::move(*listing)).artifact().binary());
  if (!finding) return;
  const v1::TargetResult found = try_link(std::move(*finding));
  if (found.error().code() == v1::DUPLICATE_SYMBOL) throw Refusal(found.error());
}

std::optional<fs::path> LinkRun::device_runtime(const LibraryBuild& linker) const {
  std::vector<fs::path> libraries = scope().tools.nvrtc.libraries();
  libraries.insert(libraries.begin(), linker.library);
  for (const fs::path& library : libraries) {
    const std::vector<fs::path> found = installed_with(library, "cuda_runtime", "libcudadevrt.a");
    if (!found.empty() && major_of(library) == major_of(linker.library)) return found[0];
  }
  return std::nullopt;
}

}  // namespace kiln
