#include "server/core/select.h"

#include <deque>

#include "common/base/errors.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/launch/validate.h"
#include "common/launch/verdicts.h"

namespace kiln {
namespace {

v1::CompileRequest request_for(const v1::SelectRequest& select, const v1::Variant& variant) {
  v1::CompileRequest request;
  if (variant.has_program()) *request.mutable_program() = variant.program();
  *request.mutable_launches() = variant.launches();
  *request.mutable_targets() = select.targets();
  *request.mutable_target_devices() = select.target_devices();
  *request.mutable_devices() = select.devices();
  *request.mutable_only_for() = variant.targets();
  *request.mutable_budget() = select.budget();
  request.mutable_budget()->MergeFrom(variant.budget());
  request.set_omit_binary(select.omit_binary());
  request.set_cache_only(select.cache_only());
  request.set_priority(select.priority());
  request.set_toolchain(select.toolchain());
  return request;
}

std::optional<v1::Error> why_it_loses(const v1::Variant& variant, const v1::TargetResult& result) {
  if (const v1::Error* error = error_of(result)) return *error;
  for (const v1::Kernel& kernel : result.artifact().kernels()) {
    if (kernel.stub_message().empty() && kernel.real_code_in().empty()) continue;
    // With no launches, any of its kernels may be the one that is meant.
    const auto& verdicts = result.verdicts();
    if (variant.launches().empty() ||
        std::ranges::find(verdicts, kernel.name(), &v1::Verdict::kernel) != verdicts.end()) {
      v1::Error error = stub_error(kernel, result.target());
      error.set_compute_capability(result.device().compute_capability());
      return error;
    }
  }
  return std::nullopt;
}

// These errors do not show whether the variant fits, so passing over it would be a guess.
bool leaves_undecided(v1::ErrorCode code) {
  return has(std::array{v1::UNKNOWN_TARGET, v1::UNKNOWN_TOOLCHAIN, v1::NOT_CACHED,
                        v1::HEADER_OUTSIDE_ROOTS, v1::LIMIT_EXCEEDED, v1::COMPILE_TIMED_OUT,
                        v1::COMPILE_OUT_OF_MEMORY, v1::COMPILER_CRASHED},
             code);
}

void select_for(size_t target, const v1::SelectRequest& request, std::deque<CompileRun>& runs,
                v1::Selection& selection) {
  for (int index = 0; index < request.variants_size(); ++index) {
    const v1::Variant& variant = request.variants(index);
    const std::string name =
        variant.name().empty() ? fmt::format("variant {}", index) : variant.name();
    v1::TargetResult result = runs[static_cast<size_t>(index)].run_one(target);
    selection.set_target(result.target());
    if (result.has_device()) *selection.mutable_device() = result.device();
    const std::optional<v1::Error> error = why_it_loses(variant, result);
    if (!error) {
      selection.set_variant(name);
      selection.set_variant_index(static_cast<uint32_t>(index));
      *selection.mutable_result() = std::move(result);
      return;
    }
    if (leaves_undecided(error->code())) {
      *selection.mutable_error() = *error;
      return;
    }
    v1::Selection::Loss& loss = *selection.add_rejected();
    loss.set_variant(name);
    *loss.mutable_error() = *error;
  }
  *selection.mutable_error() =
      make_error(v1::NO_VARIANT_FITS, "no variant compiles and fits on " + selection.target());
}

}  // namespace

v1::SelectResponse select_variants(CallScope& scope, const v1::SelectRequest& request) {
  if (request.variants().empty())
    throw ServiceError(StatusCode::kInvalidArgument, "the request has no variants");
  const Limits& limits = scope.limits;
  const uint64_t gpus =
      request.targets_size() + request.target_devices_size() + request.devices_size();
  check_count("the number of variants", request.variants_size(), limits.batch, "--max-batch");
  check_count("the number of launch checks", gpus * request.variants_size(), limits.checks,
              "--max-checks");

  std::deque<v1::CompileRequest> requests;
  std::deque<CompileRun> runs;
  for (const v1::Variant& variant : request.variants()) {
    runs.emplace_back(scope, requests.emplace_back(request_for(request, variant)))
        .insist_on_trials();
  }
  v1::SelectResponse response;
  for (size_t i = 0; i < runs[0].targets(); ++i) response.add_selections();
  parallel_for(runs[0].targets(), scope.slots, [&](size_t target) {
    select_for(target, request, runs, *response.mutable_selections(static_cast<int>(target)));
  });
  return response;
}

}  // namespace kiln
