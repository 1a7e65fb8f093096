#include "client/check/gpus.h"

#include "client/sdk/cpp/native.h"
#include "common/base/text.h"
#include "common/launch/architectures.h"
#include "common/launch/devices.h"
#include "common/launch/models.h"

namespace kiln::checking {
namespace {

constexpr uint32_t kOldArchitectures[] = {30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 72};

}  // namespace

uint32_t future_architecture() { return (architectures().back().sm / 10 + 1) * 10; }

v1::Device resolve_gpu(const v1::Device& given) {
  if (is_native(given.name())) return complete_device(native_device_named(given.name()));
  if (!given.compute_capability().empty()) return complete_device(given);
  v1::Device device = given;
  if (const auto target = parse_target(given.name());
      target && (has(kOldArchitectures, target->sm) || target->sm == future_architecture())) {
    device.clear_name();
    device.set_compute_capability(compute_capability(target->sm));
  } else if (const std::optional<uint32_t> sm = architecture_of_old_model(given.name())) {
    std::string_view name = trim(given.name());
    consume(name, "NVIDIA ");
    device.set_name(printable(name));
    device.set_compute_capability(compute_capability(*sm));
  }
  return complete_device(device);
}

v1::Device resolve_gpu(std::string_view name) {
  v1::Device given;
  given.set_name(std::string(name));
  return resolve_gpu(given);
}

std::string architecture_of(const v1::Device& device) { return Target{.sm = sm_of(device)}.name(); }

}  // namespace kiln::checking
