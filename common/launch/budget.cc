#include "common/launch/budget.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/devices.h"
#include "common/launch/dims.h"
#include "common/launch/occupancy.h"

namespace kiln {
namespace {

void refuse_past_budget(v1::Verdict& verdict, const char* field, const std::string& message,
                        uint32_t required, uint32_t limit) {
  verdict.set_status(v1::Verdict::REFUSED);
  v1::Error& error = *verdict.mutable_error() =
      make_error(v1::BUDGET_EXCEEDED, message, required, limit);
  error.add_names(field);
  error.set_compute_capability(verdict.device().compute_capability());
}

void leave_unchecked(v1::Verdict& verdict, const std::string& what) {
  verdict.set_status(v1::Verdict::NOT_CHECKED);
  verdict.add_not_checked(what);
}

void check_spills(uint32_t most, const v1::Kernel& kernel, bool assembled, v1::Verdict& verdict) {
  if (!assembled)
    return leave_unchecked(verdict, "the budget for spills: only a cubin records spills");
  if (!kernel.has_spill_store_bytes() && kernel.local_bytes() > 0)
    return leave_unchecked(verdict,
                           "the budget for spills: cubins record spills only since CUDA 12.8");
  if (kernel.spill_store_bytes() <= most) return;
  refuse_past_budget(verdict, "max_spill_bytes",
                     fmt::format("{} spills {} B of registers on {}, but the budget is {} B",
                                 kernel.display_name(), grouped(kernel.spill_store_bytes()),
                                 device_label(verdict.device()), grouped(most)),
                     kernel.spill_store_bytes(), most);
}

void check_blocks(uint32_t fewest, v1::Verdict& verdict) {
  if (!verdict.has_occupancy())
    return leave_unchecked(verdict, "the budget for blocks per SM: it needs a cubin and a launch");
  if (volume(dims_of(verdict.block())) == 1)
    return leave_unchecked(verdict,
                           "the budget for blocks per SM: the launch's block is one thread");
  const v1::Occupancy& occupancy = verdict.occupancy();
  if (occupancy.blocks_per_sm() >= fewest) return;
  refuse_past_budget(
      verdict, "min_blocks_per_sm",
      fmt::format("{} has {} per SM on {}, limited by {}, but the budget is at least {}",
                  verdict.display_name(), counted(occupancy.blocks_per_sm(), "block"),
                  device_label(verdict.device()), occupancy_limits_text(occupancy), fewest),
      fewest, occupancy.blocks_per_sm());
}

void check_budget(const v1::Budget& budget, const v1::Artifact& artifact, const v1::Kernel& kernel,
                  v1::Verdict& verdict) {
  if (budget.has_max_spill_bytes() && !verdict.has_error())
    check_spills(budget.max_spill_bytes(), kernel, artifact.kind() == v1::CUBIN, verdict);
  if (budget.has_min_blocks_per_sm() && !verdict.has_error())
    check_blocks(budget.min_blocks_per_sm(), verdict);
}

}  // namespace

void apply_budget(const v1::Budget& budget, v1::TargetResult& result) {
  if (!budget.has_max_spill_bytes() && !budget.has_min_blocks_per_sm()) return;
  const v1::Artifact& artifact = result.artifact();
  Repeated<v1::Verdict>& verdicts = *result.mutable_verdicts();
  if (std::ranges::any_of(verdicts, &v1::Verdict::has_block)) {
    for (v1::Verdict& verdict : verdicts) {
      const auto kernel =
          std::ranges::find(artifact.kernels(), verdict.kernel(), &v1::Kernel::name);
      if (kernel != artifact.kernels().end()) check_budget(budget, artifact, *kernel, verdict);
    }
    return;
  }
  // With no launches, any existing verdicts say whether the binary loads on each device.
  std::vector<v1::Device> devices;
  for (const v1::Verdict& verdict : verdicts) {
    if (!verdict.has_error()) devices.push_back(verdict.device());
  }
  if (verdicts.empty()) devices.push_back(result.device());
  for (const v1::Device& device : devices) {
    for (const v1::Kernel& kernel : artifact.kernels()) {
      v1::Verdict verdict;
      verdict.set_kernel(kernel.name());
      verdict.set_display_name(kernel.display_name());
      *verdict.mutable_device() = device;
      check_budget(budget, artifact, kernel, verdict);
      if (verdict.status() != v1::Verdict::STATUS_UNSPECIFIED) *verdicts.Add() = std::move(verdict);
    }
  }
}

}  // namespace kiln
