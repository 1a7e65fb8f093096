#include "common/launch/compatibility.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/devices.h"

namespace kiln {
namespace {

bool is_tegra(uint32_t sm) { return sm == 72 || sm == 87 || sm == 101 || sm == 110; }

bool runs_on(const Target& built, v1::OutputKind kind, uint32_t sm) {
  if (built.sm == sm) return true;
  if (built.suffix == 'a' || sm < built.sm) return false;
  if (kind == v1::PTX && built.suffix == 0) return true;
  return built.sm / 10 == sm / 10 && !is_tegra(built.sm);
}

std::string cuda_release(uint32_t version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

// The first driver branch that supports a CUDA release.
std::string driver_for(uint32_t version) {
  static constexpr std::pair<uint32_t, int> kBranches[] = {
      {12000, 525}, {12010, 530}, {12020, 535}, {12030, 545}, {12040, 550},
      {12050, 555}, {12060, 560}, {12080, 570}, {12090, 575}, {13000, 580},
      {13010, 590}, {13020, 595}, {13030, 610}, {13040, 615}};
  for (const auto& [release, branch] : kBranches) {
    if (release == version) return fmt::format("driver R{} or later", branch);
  }
  return "a driver for CUDA " + cuda_release(version);
}

void check_driver(const v1::Artifact& artifact, const v1::Device& device) {
  // A cubin loads on any driver of its major release; PTX needs its own release.
  const uint32_t version = artifact.cuda_version();
  const uint32_t needed = artifact.kind() == v1::PTX ? version : version / 1000 * 1000;
  if (device.driver_version() == 0 || device.driver_version() >= needed) return;
  v1::Error error = make_error(
      v1::INCOMPATIBLE_DEVICE,
      fmt::format("this binary comes from CUDA {} and needs {}, but the driver of {} supports "
                  "CUDA {}",
                  cuda_release(version), driver_for(needed), device_label(device),
                  cuda_release(device.driver_version())),
      needed, device.driver_version());
  add_fix(error, fmt::format("compile with a CUDA {} toolchain (--toolchain), or update the driver",
                             device.driver_version() / 1000));
  throw Refusal(error);
}

}  // namespace

std::optional<std::string> check_loads(const v1::Artifact& artifact, const v1::Device& device) {
  if (!artifact.loadable()) {
    v1::Error error =
        make_error(v1::NOT_LOADABLE,
                   fmt::format("{} is not loadable, and its resources are not final",
                               artifact.kind() == v1::LTO_IR ? "LTO IR" : "relocatable code"));
    add_fix(error, "link it with nvJitLink, then check the linked cubin (kiln check)");
    throw Refusal(error);
  }
  const Target built = parse_target(artifact.target()).value_or(Target{});
  const uint32_t sm = sm_of(device);
  if (!runs_on(built, artifact.kind(), sm)) {
    v1::Error error =
        make_error(v1::INCOMPATIBLE_DEVICE, fmt::format("a binary built for {} does not load on {}",
                                                        artifact.target(), device_label(device)));
    add_fix(error, "compile for " + most_specific_target(sm).name());
    throw Refusal(error);
  }
  check_driver(artifact, device);
  if (artifact.kind() == v1::PTX) {
    return "PTX has no resources until it is assembled; ask for a cubin, or compile the PTX, to "
           "have it checked";
  }
  if (built.sm != sm && is_tegra(sm)) {
    return fmt::format("NVIDIA does not promise that a cubin for {} loads on Tegra; compile for {}",
                       artifact.target(), Target{.sm = sm}.name());
  }
  return std::nullopt;
}

}  // namespace kiln
