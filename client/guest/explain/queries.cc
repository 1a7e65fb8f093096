#include "client/guest/explain/queries.h"

#include <dlfcn.h>

#include <array>
#include <optional>

namespace kiln::explaining {
namespace {

// Whether it succeeded. An old driver may lack the function.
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

std::string text_field(const char* name, const char* text) {
  std::string field = std::string("\"") + name + "\":\"";
  for (; text != nullptr && *text != '\0'; ++text) {
    if (*text == '"' || *text == '\\') field += '\\';
    // Symbols and the driver's words are ASCII.
    field += *text >= ' ' && *text <= '~' ? *text : '?';
  }
  return field + "\",";
}

std::string number_field(const char* name, long long number) {
  return std::string("\"") + name + "\":" + std::to_string(number) + ",";
}

std::string object_field(const char* name, std::string fields) {
  if (!fields.empty()) fields.pop_back();
  return std::string("\"") + name + "\":{" + fields + "},";
}

std::string result_field(int result) {
  const char* name = "an error";
  call_driver("cuGetErrorName", result, &name);
  return text_field("result", name);
}

std::string device_field(int ordinal) {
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
  const std::string capability =
      std::to_string(attribute(75)) + "." + std::to_string(attribute(76));
  return object_field(
      "device",
      text_field("name", name.data()) + text_field("compute_capability", capability.c_str()) +
          number_field("sm_count", attribute(16)) + number_field("driver_version", version) +
          object_field("limits", number_field("shared_bytes_per_block_opt_in", attribute(97))));
}

std::string kernel_fields(void* handle, const char* name, int ordinal) {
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
  const auto field = [&](const char* key, int id) {
    return number_field(key, attribute(id).value_or(0));
  };
  const auto flag = [&](const std::string& key, int id) {
    return "\"" + key + (attribute(id).value_or(0) != 0 ? "\":true," : "\":false,");
  };
  const char* own_name = nullptr;
  if (handle != nullptr)
    call_driver(is_function ? "cuFuncGetName" : "cuKernelGetName", &own_name, handle);
  std::string kernel = text_field("name", own_name != nullptr ? own_name : name);
  if (handle == nullptr || !attribute(0)) return object_field("kernel", kernel);

  kernel += field("max_threads_per_block", 0) + field("static_shared_bytes", 1) +
            field("local_bytes", 3) + field("registers", 4) + flag("needs_cluster", 10);
  if (attribute(11).value_or(0) != 0)
    kernel += object_field("required_cluster", field("x", 11) + field("y", 12) + field("z", 13));
  return object_field("kernel", kernel) +
         object_field("opted_in", field("max_dynamic_shared_size_bytes", 8) +
                                      flag("non_portable_cluster_size_allowed", 14));
}

}  // namespace kiln::explaining
