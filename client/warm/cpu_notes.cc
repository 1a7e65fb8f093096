#include "client/warm/cpu_notes.h"

#include "client/sdk/cpp/native.h"
#include "common/base/text.h"
#include "common/config/cpu_kind.h"
#include "common/launch/devices.h"

namespace kiln::cli {
namespace {

bool comes_with_arm_cpu(const v1::Device& device) {
  // These products are matched by name, since other GPUs of their architectures work with any CPU.
  constexpr std::string_view kProducts[] = {"GH200", "GB200", "GB300", "Vera Rubin NVL72"};
  // These architectures are only in Jetson Orin, Jetson Thor and GB10.
  constexpr std::string_view kCapabilities[] = {"8.7", "10.1", "11.0", "12.1"};
  return has(kProducts, device.name()) || has(kCapabilities, device.compute_capability());
}

}  // namespace

std::string note_on_recorded_cpus(const fs::path& recording) {
  std::set<std::string> others;
  std::error_code missing;
  for (const fs::directory_entry& file : fs::directory_iterator(recording / "cpus", missing)) {
    const std::string kind = file.path().filename();
    if (kind != cpu_kind() && !kind.starts_with('.')) others.insert(printable(kind));
  }
  if (others.empty()) return "";
  return fmt::format(
      "{0} was recorded on {1}, and this machine is {2}. Each kind of CPU has its own builds of "
      "the compilers, so what was recorded on {1} hits only there, and only a daemon on {1} can "
      "compile it",
      printable(recording.native()), join(others, " and "), cpu_kind());
}

std::string note_on_arm_gpus(const WarmRun& run, const std::vector<std::string>& targets) {
  if (cpu_kind() == "aarch64") return "";
  std::set<std::string> gpus;
  const auto consider = [&](const v1::Device& device) {
    if (comes_with_arm_cpu(device)) gpus.insert(printable(device.name()));
  };
  for (size_t i = 0; i < run.items.size(); ++i) {
    if (!run.items[i].binary.empty()) continue;
    for (const v1::TargetResult& result : run.results[i].response().results()) {
      consider(result.device());
      for (const v1::Verdict& verdict : result.verdicts()) consider(verdict.device());
    }
  }
  // A recorded compile that is warmed for another GPU names only that GPU's architecture.
  if (std::ranges::any_of(run.items, &WarmItem::retargeted)) {
    for (const std::string& target : targets) {
      const std::optional<Target> named = parse_target(target);
      consider(named ? device_of_architecture(named->sm) : resolve_device(target));
    }
  }
  if (gpus.empty()) return "";
  return fmt::format(
      "{} {} with an Arm CPU, which has its own build of NVRTC. What a daemon on {} compiles hits "
      "neither under `kiln run` nor in a daemon on such a machine, so record and warm on aarch64; "
      "warming needs no GPU",
      join(gpus, " and "), gpus.size() == 1 ? "comes" : "come", cpu_kind());
}

}  // namespace kiln::cli
