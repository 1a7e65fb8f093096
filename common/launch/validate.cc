#include "common/launch/validate.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/compatibility.h"
#include "common/launch/launch_check.h"
#include "common/launch/names.h"

namespace kiln {
namespace {

// An error about the binary or a constant does not say by itself which launch it stops.
void name_the_kernel(const v1::Artifact& artifact, const v1::Kernel* found,
                     const v1::Launch& launch, v1::Error& error) {
  if (!has(std::array{v1::INCOMPATIBLE_DEVICE, v1::SYMBOL_NOT_FOUND}, error.code())) return;
  if (found == nullptr && artifact.kernels_size() == 1) found = &artifact.kernels(0);
  const std::string& name = found != nullptr ? found->display_name() : launch.kernel();
  if (!name.empty())
    error.set_message(fmt::format("{} cannot be launched: {}", name, error.message()));
}

// With no launch, judges only whether the binary loads.
v1::Verdict judge(const v1::Artifact& artifact, const v1::Kernel* found, const v1::Launch* launch,
                  const v1::Device& device) {
  v1::Verdict verdict;
  *verdict.mutable_device() = device;
  try {
    if (const auto undecided = check_loads(artifact, device)) verdict.add_not_checked(*undecided);
    if (!artifact.unread_reason().empty()) {
      if (launch != nullptr) verdict.set_kernel(launch->kernel());
      verdict.set_display_name(verdict.kernel());
      verdict.add_not_checked("all of the binary's kernels: " + artifact.unread_reason());
    } else if (launch != nullptr) {
      const v1::Kernel& kernel = found ? *found : find_kernel(artifact, launch->kernel());
      verdict.set_kernel(kernel.name());
      verdict.set_display_name(kernel.display_name());
      check_launch(artifact, kernel, *launch, verdict);
    }
    verdict.set_status(verdict.not_checked().empty() ? v1::Verdict::ACCEPTED
                                                     : v1::Verdict::NOT_CHECKED);
  } catch (const Refusal& refusal) {
    verdict.set_status(v1::Verdict::REFUSED);
    verdict.clear_attributes();
    *verdict.mutable_error() = refusal.error();
    if (launch != nullptr) name_the_kernel(artifact, found, *launch, *verdict.mutable_error());
    verdict.mutable_error()->set_compute_capability(device.compute_capability());
  }
  return verdict;
}

}  // namespace

v1::Verdict validate_launch(const v1::Artifact& artifact, const v1::Launch& launch,
                            const v1::Device& device) {
  return judge(artifact, nullptr, &launch, device);
}

v1::Verdict validate_kernel(const v1::Artifact& artifact, const v1::Kernel& kernel,
                            const v1::Launch& launch, const v1::Device& device) {
  return judge(artifact, &kernel, &launch, device);
}

v1::Verdict validate_load(const v1::Artifact& artifact, const v1::Device& device) {
  return judge(artifact, nullptr, nullptr, device);
}

}  // namespace kiln
