#include "client/sdk/cpp/native.h"

#include "client/sdk/cpp/driver.h"
#include "common/base/text.h"

namespace kiln {

bool is_native(std::string_view name) {
  const std::string start = lower(name.substr(0, 7));
  return start == "native" || start == "native:";
}

v1::Device native_device_named(std::string_view name) {
  const size_t colon = name.find(':');
  const std::optional<uint64_t> ordinal =
      colon == std::string_view::npos ? 0 : parse_unsigned(name.substr(colon + 1));
  if (!ordinal || *ordinal > INT32_MAX)
    throw Refusal(v1::UNKNOWN_TARGET, fmt::format("'{}' is not native or native:N", name));
  return cuda::device(static_cast<int>(*ordinal));
}

std::vector<v1::Device> native_devices() {
  int count = 0;
  cuda::check(cuda::driver().cuDeviceGetCount(&count), "counting GPUs");
  std::vector<v1::Device> devices = {cuda::device(0)};
  for (int ordinal = 1; ordinal < count; ++ordinal) devices.push_back(cuda::device(ordinal));
  return devices;
}

v1::Device resolve_device(const std::string& name) {
  return is_native(name) ? native_device_named(name) : device_named(name);
}

void resolve_native(Repeated<v1::Device>& devices) {
  for (v1::Device& device : devices) {
    if (is_native(device.name())) device = native_device_named(device.name());
  }
}

void NativeTargets::move_to_devices(Repeated<std::string>& targets, Repeated<v1::Device>& devices) {
  const int named = targets.size() - static_cast<int>(std::ranges::count_if(targets, is_native));
  const int given_devices = devices.size();
  Repeated<std::string> kept;
  for (std::string& target : targets) {
    if (is_native(target)) {
      positions_.push_back(named + devices.size());
      *devices.Add() = native_device_named(target);
    } else {
      positions_.push_back(kept.size());
      *kept.Add() = std::move(target);
    }
  }
  targets.Swap(&kept);
  for (int i = 0; i < given_devices; ++i) positions_.push_back(named + i);
}

}  // namespace kiln
