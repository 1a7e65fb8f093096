#include "client/sdk/cpp/driver.h"

#include <dlfcn.h>

#include <map>
#include <mutex>

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/devices.h"

namespace kiln::cuda {
namespace {

std::string error_name(const Driver& api, Result result) {
  const char* name = nullptr;
  api.cuGetErrorName(result, &name);
  return name != nullptr ? name : fmt::format("error {}", result);
}

[[noreturn]] void no_gpu(const std::string& reason) {
  v1::Error error =
      make_error(v1::UNKNOWN_TARGET, "there is no such GPU on this machine: " + reason);
  add_fix(error, "name a target, such as h100 or sm_90");
  throw Refusal(error);
}

Driver load_driver() {
  Driver api;
  if (const Result result = api.cuInit(0); result != 0)
    no_gpu("cuInit gave " + error_name(api, result));
  return api;
}

v1::Device read_device(int ordinal) {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "counting GPUs");
  if (ordinal < 0 || ordinal >= count)
    no_gpu(fmt::format("GPU {} was asked for, and there are {}", ordinal, count));
  const auto attribute = [&](int id) {
    int value = 0;
    check(driver().cuDeviceGetAttribute(&value, id, ordinal), "reading a GPU's limits");
    return static_cast<uint32_t>(value);
  };
  std::array<char, 256> name{};
  check(driver().cuDeviceGetName(name.data(), name.size() - 1, ordinal), "reading a GPU's name");
  int version = 0;
  check(driver().cuDriverGetVersion(&version), "reading its version");

  // The numbers are CUdevice_attribute's.
  v1::Device device;
  device.set_name(valid_utf8(name.data()));
  device.set_driver_version(static_cast<uint32_t>(version));
  device.set_compute_capability(fmt::format("{}.{}", attribute(75), attribute(76)));
  device.set_sm_count(attribute(16));
  v1::DeviceLimits& limits = *device.mutable_limits();
  limits.set_threads_per_block(attribute(1));
  limits.set_shared_bytes_per_block(attribute(8));
  limits.set_registers_per_block(attribute(12));
  limits.set_threads_per_sm(attribute(39));
  limits.set_shared_bytes_per_sm(attribute(81));
  limits.set_registers_per_sm(attribute(82));
  limits.set_shared_bytes_per_block_opt_in(attribute(97));
  limits.set_blocks_per_sm(attribute(106));
  limits.set_reserved_shared_bytes_per_block(attribute(111));
  return complete_device(device);
}

// The context is retained once and never released, as the CUDA runtime does.
Handle primary_context(int ordinal) {
  static std::mutex mutex;
  static std::map<int, Handle> contexts;
  const std::lock_guard lock(mutex);
  Handle& context = contexts[ordinal];
  if (context == nullptr)
    check(driver().cuDevicePrimaryCtxRetain(&context, ordinal), "making a context");
  return context;
}

}  // namespace

void* driver_function(const char* name) {
  void* library = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) no_gpu("the driver, libcuda.so.1, is not installed");
  if (void* function = ::dlsym(library, name)) return function;
  throw Refusal(v1::INCOMPATIBLE_DEVICE,
                fmt::format("the driver has no {}: Kiln needs driver R525 or later", name));
}

const Driver& driver() {
  static const Driver api = load_driver();
  return api;
}

void check(Result result, std::string_view doing) {
  if (result == 0) return;
  const v1::ErrorCode code = result == kCooperativeLaunchTooLarge ? v1::COOPERATIVE_GRID_TOO_LARGE
                             : result == kInvalidClusterSize      ? v1::INVALID_CLUSTER
                                                                  : v1::DRIVER_REFUSED;
  v1::Error error = make_error(
      code, fmt::format("the driver gave {} on {}", error_name(driver(), result), doing));
  error.add_names(error_name(driver(), result));
  throw Refusal(error);
}

const v1::Device& device(int ordinal) {
  static std::mutex mutex;
  static std::map<int, v1::Device> devices;
  const std::lock_guard lock(mutex);
  const auto found = devices.find(ordinal);
  return found != devices.end() ? found->second : devices[ordinal] = read_device(ordinal);
}

std::optional<int> device_holding(uint64_t address) {
  // CUpointer_attribute's memory type, managed flag and device, and CUmemorytype's device.
  constexpr std::array kAttributes = {2, 8, 9};
  constexpr int kDeviceMemory = 2;
  int type = 0;
  int managed = 0;
  int ordinal = 0;
  std::array<void*, kAttributes.size()> values = {&type, &managed, &ordinal};
  check(driver().cuPointerGetAttributes(values.size(), kAttributes.data(), values.data(), address),
        "finding an array's device");
  return type == kDeviceMemory && managed == 0 ? std::optional(ordinal) : std::nullopt;
}

bool is_capturing(CUstream_st* stream) {
  int status = 0;
  const Result result = driver().cuStreamIsCapturing(stream, &status);
  if (result == kStreamCaptureImplicit) return true;
  check(result, "asking whether a stream is being captured");
  return status != 0;
}

void order_streams(const LaunchOptions& first, const LaunchOptions& second) {
  constexpr unsigned kDisableTiming = 2;
  const Driver& api = driver();
  // The driver keeps a destroyed event for as long as a stream waits for it.
  std::unique_ptr<void, Result (*)(Handle)> event(nullptr, api.cuEventDestroy_v2);
  {
    const ContextScope context(first);
    if (is_capturing(first.stream)) return;
    Handle created = nullptr;
    check(api.cuEventCreate(&created, kDisableTiming), "making an event");
    event.reset(created);
    check(api.cuEventRecord(created, first.stream), "recording an event");
  }
  const ContextScope context(second);
  // The event is moved here, so that it is destroyed while a context is current.
  const auto recorded = std::move(event);
  if (!is_capturing(second.stream))
    check(api.cuStreamWaitEvent(second.stream, recorded.get(), 0), "waiting for another stream");
}

ContextScope::ContextScope(const LaunchOptions& options) {
  // 0, 1 and 2 are the default streams, which belong to whatever context is current.
  constexpr uintptr_t kLastDefaultStream = 2;
  const Driver& api = driver();
  Handle current = nullptr;
  check(api.cuCtxGetCurrent(&current), "finding the context");
  if (current != nullptr) check(api.cuCtxGetDevice(&ordinal_), "finding the device");
  Handle wanted = current;
  if (reinterpret_cast<uintptr_t>(options.stream) > kLastDefaultStream) {
    check(api.cuStreamGetCtx(options.stream, &wanted), "finding the stream's context");
  } else if (current == nullptr || options.device.value_or(ordinal_) != ordinal_) {
    // This call throws a clear Refusal if there is no such GPU.
    device(options.device.value_or(0));
    wanted = primary_context(options.device.value_or(0));
  }
  if (wanted == current) return;
  check(api.cuCtxPushCurrent_v2(wanted), "switching contexts");
  pushed_ = true;
  api.cuCtxGetDevice(&ordinal_);
}

ContextScope::~ContextScope() {
  Handle popped = nullptr;
  if (pushed_) driver().cuCtxPopCurrent_v2(&popped);
}

}  // namespace kiln::cuda
