#include "client/check/lone_cubin.h"

#include "client/check/module.h"
#include "common/binary/dynamic_shared.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"
#include "common/launch/names.h"
#include "common/launch/validate.h"

namespace kiln::checking {
namespace {

// Returns no kernel if the name matches nothing, or if it is ambiguous and has no wildcard.
std::vector<const v1::Kernel*> kernels_named(const v1::Artifact& artifact,
                                             const std::string& name) {
  try {
    return {&find_kernel(artifact, name)};
  } catch (const Refusal&) {
    std::vector<const v1::Kernel*> found;
    if (name.find_first_of("*?") == std::string::npos) return found;
    for (const v1::Kernel& kernel : artifact.kernels()) {
      if (matches_kernel(name, kernel)) found.push_back(&kernel);
    }
    return found;
  }
}

}  // namespace

void validate_lone_cubin(const Binary& cubin, const CheckOptions& options,
                         v1::CheckResponse& response) {
  const v1::Artifact& artifact = *response.mutable_artifact() = read_cubin(cubin.file.bytes());
  const std::optional<TritonMetadata> triton = read_triton_metadata(cubin.triton);
  const std::set<std::string> dynamic =
      kernels_with_dynamic_shared(cubin.file.bytes(), target_of(artifact).sm);
  Repeated<v1::Launch> launches = options.launches;
  if (launches.empty() && triton) launches.Add();
  std::vector<v1::Device> devices = options.devices;
  if (devices.empty() && (!launches.empty() || options.driver_version != 0)) {
    devices.push_back(device_of_architecture(target_of(artifact).sm));
    devices[0].set_driver_version(options.driver_version);
  }
  for (const v1::Device& device : devices) {
    if (launches.empty()) *response.add_verdicts() = validate_load(artifact, device);
    for (int index = 0; index < launches.size(); ++index) {
      const v1::Launch& launch = launches[index];
      const auto add = [&](v1::Verdict verdict) {
        verdict.set_launch_index(static_cast<uint32_t>(index));
        *response.add_verdicts() = std::move(verdict);
      };
      const std::vector<const v1::Kernel*> kernels = kernels_named(artifact, launch.kernel());
      if (kernels.empty()) add(validate_launch(artifact, launch, device));
      for (const v1::Kernel* kernel : kernels) {
        add(check_launch(artifact, *kernel, dynamic.contains(kernel->name()), launch, device,
                         triton));
      }
    }
  }
}

}  // namespace kiln::checking
