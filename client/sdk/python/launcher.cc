// C functions that the Python package calls through ctypes. They wrap kiln/module.h, and the driver
// calls that are needed for arrays. Each function that can fail returns null on success, or an
// Error as JSON. Returned text, whether an error or a result, is valid until the thread's next
// call. A device of -1 means the current device.
#include <cstring>

#include "client/sdk/cpp/driver.h"
#include "common/base/errors.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/launch/devices.h"
#include "common/launch/parameters.h"
#include "kiln/module.h"

namespace {

using namespace kiln;

struct Prepared {
  Kernel kernel;
  v1::Launch launch;
};

const char* hold(const google::protobuf::Message& message) {
  thread_local std::string text;
  return (text = to_json(message)).c_str();
}

template <class Work>
const char* error_from(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const Refusal& refusal) {
    return hold(refusal.error());
  } catch (const std::exception& problem) {
    return hold(make_error(v1::INVALID_ARGUMENTS, problem.what()));
  }
}

LaunchOptions options_for(void* stream, int device) {
  return {static_cast<CUstream_st*>(stream), device < 0 ? std::nullopt : std::optional(device)};
}

}  // namespace

extern "C" {

const char* kiln_load(const char* artifact_json, const char* binary, size_t size, void** module) {
  return error_from([&] {
    v1::Artifact artifact;
    from_json(artifact_json, artifact);
    artifact.set_binary(binary, size);
    *module = new Module(std::move(artifact));
  });
}

void kiln_unload(void* module) { delete static_cast<Module*>(module); }

// Sets `resources` to the kernel's description as JSON, and `prepared` to a handle for the kernel
// with this launch configuration. Free the handle with kiln_forget.
const char* kiln_prepare(void* module, const char* launch_json, void** prepared,
                         const char** resources) {
  return error_from([&] {
    v1::Launch launch;
    from_json(launch_json, launch);
    const Kernel kernel = static_cast<Module*>(module)->kernel(launch.kernel());
    *resources = hold(kernel.resources());
    *prepared = new Prepared{kernel, launch};
  });
}

// Sets `types` to the parameter types that the mangled name encodes, one per line.
const char* kiln_parameter_types(const char* symbol, const char** types) {
  return error_from([&] {
    thread_local std::string text;
    *types = (text = join(parameter_types(symbol), "\n")).c_str();
  });
}

void kiln_forget(void* prepared) { delete static_cast<Prepared*>(prepared); }

// `bytes` holds the arguments concatenated, with no padding.
const char* kiln_launch(void* prepared, void* stream, int device, const char* bytes,
                        const size_t* sizes, size_t count) {
  return error_from([&] {
    std::vector<Argument> arguments;
    arguments.reserve(count);
    for (size_t i = 0; i < count; bytes += sizes[i++]) arguments.push_back({bytes, sizes[i]});
    const auto& [kernel, launch] = *static_cast<Prepared*>(prepared);
    kernel.launch_with(launch, options_for(stream, device), arguments);
  });
}

const char* kiln_check(void* prepared, int device, const char** verdict) {
  return error_from([&] {
    const auto& [kernel, launch] = *static_cast<Prepared*>(prepared);
    *verdict = hold(kernel.check(launch, options_for(nullptr, device)));
  });
}

const char* kiln_function(void* prepared, int device, void** function) {
  return error_from([&] {
    const auto& [kernel, launch] = *static_cast<Prepared*>(prepared);
    *function = kernel.function(launch, options_for(nullptr, device));
  });
}

const char* kiln_device_holding(uint64_t address, int* device) {
  return error_from([&] { *device = cuda::device_holding(address).value_or(-1); });
}

const char* kiln_order_streams(void* first, int first_device, void* second, int second_device) {
  return error_from([&] {
    cuda::order_streams(options_for(first, first_device), options_for(second, second_device));
  });
}

// `shape`, `strides` and `box` are as cuTensorMapEncodeTiled takes them. Writes the map's 128 bytes
// to `bytes`, and the architecture of the map's GPU to `sm`.
const char* kiln_encode_tensor_map(int device, int type, uint32_t rank, void* address,
                                   const uint64_t* shape, const uint64_t* strides,
                                   const uint32_t* box, int swizzle, char* bytes, uint32_t* sm) {
  return error_from([&] {
    const cuda::ContextScope context(options_for(nullptr, device));
    const std::vector<uint32_t> steps(rank, 1);
    alignas(128) std::array<char, 128> map{};
    cuda::check(cuda::driver().cuTensorMapEncodeTiled(map.data(), type, rank, address, shape,
                                                      strides, box, steps.data(), 0, swizzle, 0, 0),
                "making the tensor map");
    std::memcpy(bytes, map.data(), map.size());
    *sm = sm_of(cuda::device(context.ordinal()));
  });
}

}  // extern "C"
