#include "client/guest/emulate/device.h"

#include <cstdio>
#include <cstdlib>
#include <map>

namespace kiln::emulating {
namespace {

constexpr int kMultiprocessorCount = 16;
constexpr int kMajor = 75;
constexpr int kMinor = 76;
constexpr int kTensorMapAccess = 127;

// The attributes are read when the library is loaded, since a program may clear its environment.
// The map is never destroyed.
const std::map<int, int>& attributes() {
  static const auto& all = *[] {
    auto* read = new std::map<int, int>;
    char* rest = std::getenv(protocol::kEmulatedAttributesVariable);
    while (rest != nullptr && *rest != '\0') {
      const auto id = static_cast<int>(std::strtol(rest, &rest, 10));
      if (*rest != '=') break;
      (*read)[id] = static_cast<int>(std::strtol(rest + 1, &rest, 10));
    }
    return read;
  }();
  return all;
}

[[gnu::constructor]] void note_attributes() { attributes(); }

}  // namespace

std::optional<int> shown_attribute(int id) {
  const auto found = attributes().find(id);
  return found == attributes().end() ? std::nullopt : std::optional(found->second);
}

int shown_sm_count() { return shown_attribute(kMultiprocessorCount).value_or(0); }

int shown_architecture() {
  return shown_attribute(kMajor).value_or(0) * 10 + shown_attribute(kMinor).value_or(0);
}

int device_get_attribute(const Call& call, int* value, int id) {
  const int result = call();
  if (result == 0) *value = shown_attribute(id).value_or(*value);
  return result;
}

int device_get_name(const Call& call, char* name, int size) {
  const int result = call();
  if (result == 0) std::snprintf(name, size, "%s", std::string(guest::emulated_gpu_name()).c_str());
  return result;
}

int device_compute_capability(const Call& call, int* major, int* minor) {
  const int result = call();
  if (result != 0) return result;
  *major = shown_architecture() / 10;
  *minor = shown_architecture() % 10;
  return result;
}

int tensor_map_encode(const Call& call) {
  if (shown_attribute(kTensorMapAccess) != 0) return call();
  guest::ask_emulator("tensor_map", Message().add("call", call.name));
  return kNotSupported;
}

int nvml_get_name(const Call& call, void* /*device*/, char* name, int size) {
  return device_get_name(call, name, size);
}

int nvml_get_compute_capability(const Call& call, void* /*device*/, int* major, int* minor) {
  return device_compute_capability(call, major, minor);
}

int nvml_get_architecture(const Call& call, void* /*device*/, unsigned* architecture) {
  // The first compute capability of each nvmlDeviceArchitecture_t, from Volta to Blackwell.
  constexpr std::pair<int, unsigned> kFirsts[] = {{70, 5}, {75, 6}, {80, 7},
                                                  {89, 8}, {90, 9}, {100, 10}};
  const int result = call();
  for (const auto& [first, value] : kFirsts) {
    if (result == 0 && shown_architecture() >= first) *architecture = value;
  }
  return result;
}

}  // namespace kiln::emulating
