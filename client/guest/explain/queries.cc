#include "client/guest/explain/queries.h"

#include <dlfcn.h>

#include <array>
#include <optional>

namespace kiln::explaining {
namespace {

// Returns whether the call succeeded. An old driver may lack the function.
template <class... Arguments>
bool call_driver(const char* name, Arguments... arguments) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* function = driver != nullptr ? ::dlsym(driver, name) : nullptr;
  return function != nullptr &&
         reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

int ordinal_or_current(int ordinal) {
  if (ordinal < 0 && !call_driver("cuCtxGetDevice", &ordinal)) return 0;
  return ordinal;
}

}  // namespace

void add_result(Message& event, int result) {
  const char* name = "an error";
  call_driver("cuGetErrorName", result, &name);
  event.add("result", name);
}

void add_device(Message& event, int ordinal) {
  ordinal = ordinal_or_current(ordinal);
  // The numbers are CUdevice_attribute's.
  const auto attribute = [&](int id) {
    int value = 0;
    call_driver("cuDeviceGetAttribute", &value, id, ordinal);
    return value;
  };
  std::array<char, 256> name{};
  call_driver("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), ordinal);
  int version = 0;
  call_driver("cuDriverGetVersion", &version);
  event.add("device.name", name.data()).add("device.sm_count", attribute(16));
  event.add("device.compute_capability",
            std::to_string(attribute(75)) + "." + std::to_string(attribute(76)));
  event.add("device.driver_version", version);
  event.add("device.limits.shared_bytes_per_block_opt_in", attribute(97));
}

void add_kernel(Message& event, void* handle, const char* name, int ordinal) {
  ordinal = ordinal_or_current(ordinal);
  int value = 0;
  const bool is_function =
      handle != nullptr && call_driver("cuFuncGetAttribute", &value, 0, handle);
  // The numbers are CUfunction_attribute's.
  const auto attribute = [&](int id) -> std::optional<int> {
    const bool known = is_function
                           ? call_driver("cuFuncGetAttribute", &value, id, handle)
                           : call_driver("cuKernelGetAttribute", &value, id, handle, ordinal);
    return known ? std::optional(value) : std::nullopt;
  };
  const char* own_name = nullptr;
  if (handle != nullptr)
    call_driver(is_function ? "cuFuncGetName" : "cuKernelGetName", &own_name, handle);
  if (own_name == nullptr) own_name = name;
  if (own_name != nullptr) event.add("kernel.name", own_name);
  if (handle == nullptr || !attribute(0)) return;

  const auto add = [&](const char* tag, int id) { event.add(tag, attribute(id).value_or(0)); };
  add("kernel.max_threads_per_block", 0);
  add("kernel.static_shared_bytes", 1);
  add("kernel.local_bytes", 3);
  add("kernel.registers", 4);
  add("kernel.needs_cluster", 10);
  add("opted_in.max_dynamic_shared_size_bytes", 8);
  add("opted_in.non_portable_cluster_size_allowed", 14);
  if (attribute(11).value_or(0) == 0) return;
  add("kernel.required_cluster.x", 11);
  add("kernel.required_cluster.y", 12);
  add("kernel.required_cluster.z", 13);
}

}  // namespace kiln::explaining
