#include "client/check/gaps.h"

#include "client/check/stable_names.h"
#include "common/base/check.h"

namespace kiln::checking {
namespace {

using Counts = v1::DeviceCheck::Counts;
using Kernel = v1::CheckedKernel;

bool does_nothing(const Kernel& kernel) {
  return kernel.status() != Kernel::STUB && !kernel.kernel().real_code_in().empty();
}

void count(const Kernel& kernel, Counts& counts) {
  const auto is = [&](Kernel::Status status) { return kernel.status() == status ? 1 : 0; };
  counts.set_cubin(counts.cubin() + is(Kernel::HAS_CUBIN));
  counts.set_from_ptx(counts.from_ptx() + is(Kernel::FROM_PTX));
  counts.set_no_image(counts.no_image() + is(Kernel::NO_IMAGE));
  counts.set_stubs(counts.stubs() + is(Kernel::STUB));
  counts.set_driver_too_old(counts.driver_too_old() + is(Kernel::DRIVER_TOO_OLD));
  counts.set_compiled_at_run_time(counts.compiled_at_run_time() + is(Kernel::COMPILED_AT_RUN_TIME));
  if (first_refusal(kernel.verdicts()) != nullptr) counts.set_refused(counts.refused() + 1);
  if (does_nothing(kernel)) counts.set_idle(counts.idle() + 1);
  if (!kernel.not_checked().empty()) counts.set_not_checked(counts.not_checked() + 1);
  if (kernel.accepted()) counts.set_accepted(counts.accepted() + 1);
  if (kernel.known()) counts.set_known(counts.known() + 1);
  if (fails(kernel)) counts.set_failed(counts.failed() + 1);
}

v1::DeviceCheck& total_for(const v1::Device& device, v1::CheckResponse& response) {
  for (v1::DeviceCheck& total : *response.mutable_totals()) {
    if (total.device().name() == device.name()) return total;
  }
  v1::DeviceCheck& total = *response.add_totals();
  *total.mutable_device() = device;
  total.mutable_counts();
  return total;
}

}  // namespace

const v1::Error* gap_of(const Kernel& kernel) {
  return kernel.has_error() ? &kernel.error() : first_refusal(kernel.verdicts());
}

std::string gap_kind(const Kernel& kernel) {
  KILN_CHECK(gap_of(kernel) != nullptr);
  switch (kernel.status()) {
    case Kernel::NO_IMAGE:
      return kernel.error().code() == v1::KERNEL_NOT_FOUND ? "lost" : "no image";
    case Kernel::STUB: return "stub";
    case Kernel::DRIVER_TOO_OLD: return "driver too old";
    default:
      return does_nothing(kernel) ? "does nothing" : v1::ErrorCode_Name(gap_of(kernel)->code());
  }
}

bool fails(const Kernel& kernel) {
  return gap_of(kernel) != nullptr && !kernel.accepted() && !kernel.known();
}

void count_kernels(const std::vector<v1::Device>& devices, v1::CheckResponse& response) {
  for (const v1::Device& device : devices) total_for(device, response);
  for (v1::LibraryCheck& library : *response.mutable_libraries()) {
    for (v1::DeviceCheck& check : *library.mutable_devices()) {
      v1::DeviceCheck& total = total_for(check.device(), response);
      Counts& counts = *check.mutable_counts();
      for (const Kernel& kernel : check.kernels()) {
        count(kernel, counts);
        count(kernel, *total.mutable_counts());
      }
      if (check.ptx_cuda_version() <= total.ptx_cuda_version()) continue;
      total.set_ptx_cuda_version(check.ptx_cuda_version());
      total.set_ptx_needs(check.ptx_needs());
    }
  }
}

void FamilyGaps::add(const Key& key, const v1::Device& device) { ++counts_[key][device.name()]; }

void FamilyGaps::add_failures(const v1::LibraryCheck& library, const std::string& name,
                              v1::FamilyGap::Change change) {
  for (const v1::DeviceCheck& check : library.devices()) {
    for (const Kernel& kernel : check.kernels()) {
      if (fails(kernel)) add({change, name, family_name(kernel), gap_kind(kernel)}, check.device());
    }
  }
}

void FamilyGaps::write_to(v1::CheckResponse& response) const {
  for (const auto& [key, by_gpu] : counts_) {
    v1::FamilyGap& gap = *response.add_gaps();
    gap.set_change(key.change);
    gap.set_library(key.library);
    gap.set_family(key.family);
    gap.set_gap(key.gap);
    for (const v1::DeviceCheck& total : response.totals()) {
      const auto found = by_gpu.find(total.device().name());
      if (found == by_gpu.end()) continue;
      v1::FamilyGap::Count& count = *gap.add_counts();
      count.set_gpu(found->first);
      count.set_kernels(found->second);
    }
  }
}

}  // namespace kiln::checking
