#include "common/launch/compatibility.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/devices.h"

namespace kiln {
namespace {

bool is_tegra(uint32_t sm) { return has(std::array{32U, 53U, 62U, 72U, 87U, 101U, 110U}, sm); }

std::string cuda_release(uint32_t version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

// The first driver branch that supports each CUDA release.
constexpr std::pair<uint32_t, uint32_t> kBranches[] = {
    {11000, 450}, {11010, 455}, {11020, 460}, {11030, 465}, {11040, 470}, {11050, 495},
    {11060, 510}, {11070, 515}, {11080, 520}, {12000, 525}, {12010, 530}, {12020, 535},
    {12030, 545}, {12040, 550}, {12050, 555}, {12060, 560}, {12070, 565}, {12080, 570},
    {12090, 575}, {13000, 580}, {13010, 590}, {13020, 595}, {13030, 610}, {13040, 615}};

// The first CUDA release whose driver knows each architecture.
constexpr std::pair<uint32_t, uint32_t> kFirstReleases[] = {
    {86, 11010},  {87, 11040},  {89, 11080},  {90, 11080},  {100, 12070}, {101, 12070},
    {103, 12090}, {107, 13040}, {110, 13000}, {120, 12080}, {121, 12090}};

void check_driver_knows(const v1::Device& device) {
  for (const auto& [sm, release] : kFirstReleases) {
    if (sm != sm_of(device) || device.driver_version() >= release) continue;
    v1::Error error = make_error(
        v1::INCOMPATIBLE_DEVICE,
        fmt::format("{} itself needs {}, but the driver supports CUDA {}", device_label(device),
                    driver_for(release), cuda_release(device.driver_version())),
        release, device.driver_version());
    add_fix(error, "update the driver");
    throw Refusal(error);
  }
}

}  // namespace

bool runs_on(const Target& built, uint32_t sm) {
  if (built.sm == sm) return true;
  if (built.suffix == 'a' || sm < built.sm) return false;
  if (built.is_virtual && built.suffix == 0) return true;
  return built.sm / 10 == sm / 10 && !is_tegra(built.sm);
}

std::optional<std::string> doubt_on_tegra(const Target& built, uint32_t sm) {
  if (built.is_virtual || built.sm == sm || !is_tegra(sm)) return std::nullopt;
  return fmt::format("NVIDIA does not promise that a cubin for {} loads on Tegra; compile for {}",
                     built.name(), Target{.sm = sm}.name());
}

Target target_of(const v1::Artifact& artifact) {
  Target built = parse_target(artifact.target()).value_or(Target{});
  built.is_virtual = artifact.kind() == v1::PTX;
  return built;
}

std::string driver_for(uint32_t cuda_version) {
  for (const auto& [release, branch] : kBranches) {
    if (release == cuda_version) return fmt::format("driver R{} or later", branch);
  }
  return "a driver for CUDA " + cuda_release(cuda_version);
}

uint32_t parse_driver(std::string_view text) {
  const std::string lowered = lower(trim(text));
  std::string_view rest = lowered;
  consume(rest, "r") || consume(rest, "cuda");
  rest = trim(rest);
  const std::vector<std::string_view> parts = split(rest, '.');
  const bool numeric = !parts.empty() && std::ranges::all_of(parts, [](std::string_view part) {
    return part.size() <= 3 && parse_unsigned(part);
  });
  const uint64_t first = numeric ? *parse_unsigned(parts[0]) : 0;
  if (first >= 11 && first < 100 && parts.size() > 1) return parse_cuda_version(rest);
  const uint32_t oldest = std::begin(kBranches)->second;
  const uint32_t newest = std::rbegin(kBranches)->second;
  if (first < oldest || first > newest) {
    throw ServiceError(
        StatusCode::kInvalidArgument,
        fmt::format(
            "'{}' is not a driver that Kiln knows: give a version from {} to {}, or the CUDA "
            "version that nvidia-smi shows, such as 13.0",
            text, oldest, newest));
  }
  uint32_t version = 0;
  for (const auto& [release, branch] : kBranches) {
    if (branch <= first) version = release;
  }
  return version;
}

void check_driver(const v1::Artifact& artifact, const v1::Device& device) {
  // A cubin loads on any driver of its major release; PTX needs its own release.
  const uint32_t version = artifact.cuda_version();
  const uint32_t needed = artifact.kind() == v1::PTX ? version : version / 1000 * 1000;
  if (device.driver_version() == 0) return;
  if (device.driver_version() >= needed) return check_driver_knows(device);
  v1::Error error = make_error(
      v1::INCOMPATIBLE_DEVICE,
      fmt::format("this {} comes from CUDA {} and needs {}, but the driver of {} supports "
                  "CUDA {}",
                  artifact.kind() == v1::PTX ? "PTX" : "binary", cuda_release(version),
                  driver_for(needed), device_label(device), cuda_release(device.driver_version())),
      needed, device.driver_version());
  add_fix(error,
          fmt::format("compile with a CUDA {} toolchain, or update the driver",
                      artifact.kind() == v1::PTX ? cuda_release(device.driver_version())
                                                 : std::to_string(device.driver_version() / 1000)));
  throw Refusal(error);
}

std::optional<std::string> check_loads(const v1::Artifact& artifact, const v1::Device& device) {
  if (!artifact.loadable()) {
    v1::Error error =
        make_error(v1::NOT_LOADABLE,
                   fmt::format("{} is not loadable, and its resources are not final",
                               artifact.kind() == v1::LTO_IR ? "LTO IR" : "relocatable code"));
    add_fix(error, "link it with nvJitLink, then check the linked cubin (kiln check)");
    throw Refusal(error);
  }
  const Target built = target_of(artifact);
  const uint32_t sm = sm_of(device);
  if (!runs_on(built, sm)) {
    v1::Error error =
        make_error(v1::INCOMPATIBLE_DEVICE, fmt::format("a binary built for {} does not load on {}",
                                                        artifact.target(), device_label(device)));
    add_fix(error, "compile for " + most_specific_target(sm).name());
    throw Refusal(error);
  }
  check_driver(artifact, device);
  if (artifact.kind() == v1::PTX) {
    return "registers and static memory, which PTX lacks until it is assembled; ask for a cubin, "
           "or compile the PTX";
  }
  return doubt_on_tegra(built, sm);
}

}  // namespace kiln
