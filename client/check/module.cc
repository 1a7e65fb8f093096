#include "client/check/module.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/binary/sass.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"
#include "common/launch/names.h"
#include "common/launch/validate.h"

namespace kiln::checking {
namespace {

using Checked = v1::CheckedKernel;

constexpr const char* kUnknownDynamicShared =
    "its dynamic shared memory, whose size only the running program knows";

// CUB adds this kernel to every module that includes it, and never launches it.
bool is_cubs_empty_kernel(const v1::Kernel& kernel) {
  return contains(kernel.display_name(), "cub::") &&
         kernel.display_name().ends_with("::EmptyKernel<void>");
}

bool is_for(const v1::Launch& launch, const v1::Kernel& kernel) {
  return launch.kernel().empty() || matches_kernel(launch.kernel(), kernel);
}

// Returns what cannot be decided from the kernel's image, whatever the launch is.
std::vector<std::string> doubts_about(const v1::Artifact& artifact, const v1::Kernel& kernel) {
  if (target_of(artifact).sm < sass::kFirstSm && artifact.kind() == v1::CUBIN)
    return {"whether it is a stub, since Kiln cannot read code for GPUs before sm_70"};
  if (kernel.idle() && kernel.idle_message().empty() && kernel.parameter_bytes() > 0)
    return {"whether a guard emptied it: it has parameters, but does nothing in any image"};
  if (kernel.only_calls_unseen_code()) return {kUnseenCode};
  return {};
}

std::string compiled_anew(const TritonMetadata& triton, const v1::Artifact& artifact) {
  return fmt::format(
      "what Triton would compile for this GPU; for {} it takes {} B of shared memory",
      artifact.target(), grouped(triton.shared_bytes));
}

void leave_open(v1::Verdict& verdict, const std::string& doubt) {
  verdict.set_status(v1::Verdict::NOT_CHECKED);
  verdict.add_not_checked(doubt);
}

class ModuleCheck {
 public:
  ModuleCheck(Fatbin& fatbin, const v1::Device& device, const Repeated<v1::Launch>& launches,
              const std::optional<TritonMetadata>& triton)
      : fatbin_(fatbin),
        device_(device),
        launches_(launches),
        triton_(triton),
        image_(fatbin.choose(sm_of(device))),
        artifact_(image_ ? fatbin.kernels_of(*image_) : fatbin.any_kernels()) {
    try {
      if (image_ == nullptr) throw Refusal(no_image_error(fatbin.image_names(), device));
      check_driver(artifact_, device);
    } catch (const Refusal& refusal) {
      load_error_ = refusal.error();
      load_error_->set_compute_capability(device.compute_capability());
      // The launch may not fit on the GPUs where the module loads, so none is suggested.
      if (triton || !launches.empty()) load_error_->clear_fits_on();
      if (triton && image_ == nullptr)
        load_error_->mutable_fixes(0)->set_message(
            "run the program on that GPU: Triton compiles for one GPU at a time");
    }
  }

  v1::DeviceCheck run(const MayLaunch& may_launch) const {
    v1::DeviceCheck check;
    std::set<std::string_view> present;
    for (const v1::Kernel& kernel : artifact_.kernels()) {
      present.insert(kernel.name());
      Checked checked = named(kernel.name(), kernel.display_name());
      if (!is_wanted(checked.kernel())) continue;
      load_error_ ? fail_to_load(checked) : check_kernel(kernel, checked);
      *check.add_kernels() = std::move(checked);
      if (image_ != nullptr && image_->target.is_virtual)
        check.set_ptx_cuda_version(artifact_.cuda_version());
    }
    for (const auto& [symbol, targets] : fatbin_.targets_by_kernel()) {
      if (present.contains(symbol)) continue;
      Checked checked = named(symbol, "");
      if (!is_wanted(checked.kernel()) || (!is_named(checked.kernel()) && !may_launch(symbol)))
        continue;
      image_ == nullptr ? fail_to_load(checked) : fail_as_absent(targets, checked);
      *check.add_kernels() = std::move(checked);
    }
    return check;
  }

 private:
  Checked named(const std::string& symbol, const std::string& shown) const {
    Checked checked;
    checked.mutable_kernel()->set_name(symbol);
    checked.mutable_kernel()->set_display_name(shown.empty() ? display_name(symbol) : shown);
    if (triton_) checked.set_config(triton_->config);
    return checked;
  }

  bool is_wanted(const v1::Kernel& kernel) const {
    const auto matches = [&](const v1::Launch& launch) { return is_for(launch, kernel); };
    return !is_cubs_empty_kernel(kernel) &&
           (launches_.empty() || std::ranges::any_of(launches_, matches));
  }

  bool is_named(const v1::Kernel& kernel) const {
    return std::ranges::any_of(launches_, [&](const v1::Launch& launch) {
      return !launch.kernel().empty() && is_for(launch, kernel);
    });
  }

  void fail_to_load(Checked& checked) const {
    if (image_ == nullptr && triton_ && triton_->is_cached) {
      checked.set_status(Checked::COMPILED_AT_RUN_TIME);
      checked.add_not_checked(compiled_anew(*triton_, artifact_));
    } else if (load_error_) {
      checked.set_status(image_ ? Checked::DRIVER_TOO_OLD : Checked::NO_IMAGE);
      *checked.mutable_error() = *load_error_;
    }
  }

  // The driver loads one image of a fatbin, and looks for a kernel in no other.
  void fail_as_absent(const std::vector<Target>& targets, Checked& checked) const {
    const std::vector<std::string> images = names_of(targets);
    checked.set_status(Checked::NO_IMAGE);
    v1::Error& error = *checked.mutable_error() = make_error(
        v1::NO_KERNEL_IMAGE,
        fmt::format("{} loads the image for {}, which lacks it: it was built only for {}",
                    device_label(device_), image_->target.option_value(), join(images, ", ")));
    error.mutable_names()->Assign(images.begin(), images.end());
    error.set_compute_capability(device_.compute_capability());
    add_fix(error, "define it for every architecture, or do not launch it on this GPU");
  }

  void check_kernel(const v1::Kernel& found, Checked& checked) const {
    v1::Kernel& kernel = *checked.mutable_kernel();
    kernel.MergeFrom(found);
    kernel.clear_parameters();
    checked.set_chosen_image(image_->target.option_value());
    checked.set_status(image_->target.is_virtual ? Checked::FROM_PTX : Checked::HAS_CUBIN);
    if (!kernel.stub_message().empty()) checked.set_status(Checked::STUB);
    if (!kernel.stub_message().empty() || !kernel.real_code_in().empty()) {
      *checked.mutable_error() = stub_error(kernel, checked.chosen_image());
      checked.mutable_error()->set_compute_capability(device_.compute_capability());
      return;
    }
    if (auto doubt = doubt_on_tegra(image_->target, sm_of(device_))) checked.add_warnings(*doubt);

    const bool dynamic = fatbin_.has_dynamic_shared(*image_, kernel.name());
    if (launches_.empty() && triton_)
      *checked.add_verdicts() = check_launch(artifact_, kernel, dynamic, {}, device_, triton_);
    for (int index = 0; index < launches_.size(); ++index) {
      if (!is_for(launches_[index], kernel)) continue;
      v1::Verdict& verdict = *checked.add_verdicts() =
          check_launch(artifact_, kernel, dynamic, launches_[index], device_, triton_);
      verdict.set_launch_index(static_cast<uint32_t>(index));
    }
    if (first_refusal(checked.verdicts()) != nullptr) return;

    std::vector<std::string> doubts = doubts_about(artifact_, kernel);
    if (dynamic && checked.verdicts().empty()) doubts.emplace_back(kUnknownDynamicShared);
    for (const v1::Verdict& verdict : checked.verdicts()) {
      for (const std::string& doubt : verdict.not_checked()) {
        if (!has(doubts, doubt)) doubts.push_back(doubt);
      }
    }
    checked.mutable_not_checked()->Assign(doubts.begin(), doubts.end());
  }

  Fatbin& fatbin_;
  const v1::Device& device_;
  const Repeated<v1::Launch>& launches_;
  const std::optional<TritonMetadata>& triton_;
  const FatbinImage* image_;
  const v1::Artifact& artifact_;
  std::optional<v1::Error> load_error_;
};

}  // namespace

v1::DeviceCheck check_module(Fatbin& fatbin, const v1::Device& device,
                             const Repeated<v1::Launch>& launches,
                             const std::optional<TritonMetadata>& triton,
                             const MayLaunch& may_launch) {
  return ModuleCheck(fatbin, device, launches, triton).run(may_launch);
}

v1::Verdict check_launch(const v1::Artifact& artifact, v1::Kernel kernel, bool has_dynamic_shared,
                         const v1::Launch& given, const v1::Device& device,
                         const std::optional<TritonMetadata>& triton) {
  v1::Launch launch = triton ? triton->complete(given, kernel) : given;
  if (!launch.has_grid() && !kernel.grid_counts_clusters())
    *launch.mutable_grid() = launch.has_cluster() ? launch.cluster() : kernel.required_cluster();
  // Triton's kernels share names, so an error must say which of them it means.
  const std::string name = kernel.display_name();
  if (triton) kernel.set_display_name(fmt::format("{} ({})", name, triton->config));
  v1::Verdict verdict = validate_kernel(artifact, kernel, launch, device);
  if (triton) triton->check_tensor_memory(verdict);
  if (!verdict.display_name().empty()) verdict.set_display_name(name);
  if (verdict.has_error()) return verdict;

  for (const std::string& doubt : doubts_about(artifact, kernel)) leave_open(verdict, doubt);
  if (triton && triton->is_cached && target_of(artifact).sm != sm_of(device))
    leave_open(verdict, compiled_anew(*triton, artifact));
  if (has_dynamic_shared && launch.dynamic_shared_case() == v1::Launch::DYNAMIC_SHARED_NOT_SET) {
    leave_open(verdict, kUnknownDynamicShared);
    verdict.clear_occupancy();
  }
  return verdict;
}

}  // namespace kiln::checking
