// The entry points of the library that `kiln run --as` preloads. A program reaches the driver
// through the linker, dlsym or cuGetProcAddress, and all three lead to the functions here. The CUDA
// runtime, whether static or shared, uses cuGetProcAddress.
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "client/guest/drop_in/dlsym.h"
#include "client/guest/emulate/attributes.h"
#include "client/guest/emulate/callers.h"
#include "client/guest/emulate/device.h"
#include "client/guest/emulate/launches.h"
#include "client/guest/emulate/loads.h"
#include "client/guest/emulate/occupancy.h"
#include "client/guest/emulate/unknown_versions.h"

// Each row has a function's name, its symbol's suffix, a CUDA version for which cuGetProcAddress
// gives that symbol, and its handler.
// clang-format off
#define KILN_WRAPPED_FUNCTIONS(X)                                                      \
  X(cuGetProcAddress, , 11030, get_proc_address)                                       \
  X(cuGetProcAddress, _v2, 12000, get_proc_address)                                    \
  X(cuDeviceGetAttribute, , 12000, device_get_attribute)                               \
  X(cuDeviceGetName, , 12000, device_get_name)                                         \
  X(cuDeviceComputeCapability, , 12000, device_compute_capability)                     \
  X(cuTensorMapEncodeTiled, , 12000, tensor_map_encode)                                \
  X(cuTensorMapEncodeIm2col, , 12000, tensor_map_encode)                               \
  X(nvmlDeviceGetName, , 0, nvml_get_name)                                             \
  X(nvmlDeviceGetCudaComputeCapability, , 0, nvml_get_compute_capability)              \
  X(nvmlDeviceGetArchitecture, , 0, nvml_get_architecture)                             \
  X(cuModuleLoad, , 12000, module_load)                                                \
  X(cuModuleLoadData, , 12000, module_load_data)                                       \
  X(cuModuleLoadDataEx, , 12000, module_load_data)                                     \
  X(cuModuleLoadFatBinary, , 12000, module_load_data)                                  \
  X(cuLibraryLoadData, , 12000, library_load_data)                                     \
  X(cuLibraryLoadFromFile, , 12000, library_load_from_file)                            \
  X(cuModuleGetFunction, , 12000, get_kernel)                                          \
  X(cuLibraryGetKernel, , 12000, get_kernel)                                           \
  X(cuModuleEnumerateFunctions, , 12040, enumerate_kernels)                            \
  X(cuLibraryEnumerateKernels, , 12040, enumerate_kernels)                             \
  X(cuLibraryGetModule, , 12000, library_get_module)                                   \
  X(cuKernelGetFunction, , 12000, kernel_get_function)                                 \
  X(cuLinkAddData, , 5050, link_add)                                                   \
  X(cuLinkAddData, _v2, 12000, link_add)                                               \
  X(cuLinkAddFile, , 5050, link_add)                                                   \
  X(cuLinkAddFile, _v2, 12000, link_add)                                               \
  X(cuLinkComplete, , 12000, link_complete)                                            \
  X(cuFuncGetAttribute, , 12000, get_attribute)                                        \
  X(cuKernelGetAttribute, , 12000, get_attribute)                                      \
  X(cuFuncSetAttribute, , 12000, function_set_attribute)                               \
  X(cuKernelSetAttribute, , 12000, kernel_set_attribute)                               \
  X(cuLaunchKernel, , 12000, launch_kernel)                                            \
  X(cuLaunchKernel, _ptsz, 12000, launch_kernel)                                       \
  X(cuLaunchCooperativeKernel, , 12000, launch_kernel)                                 \
  X(cuLaunchCooperativeKernel, _ptsz, 12000, launch_kernel)                            \
  X(cuLaunchKernelEx, , 12000, launch_kernel_ex)                                       \
  X(cuLaunchKernelEx, _ptsz, 12000, launch_kernel_ex)                                  \
  X(cuGraphAddKernelNode, , 11080, kernel_node_at<4>)                                  \
  X(cuGraphAddKernelNode, _v2, 12000, kernel_node_at<4>)                               \
  X(cuGraphKernelNodeSetParams, , 11080, kernel_node_at<1>)                            \
  X(cuGraphKernelNodeSetParams, _v2, 12000, kernel_node_at<1>)                         \
  X(cuGraphExecKernelNodeSetParams, , 11080, kernel_node_at<2>)                        \
  X(cuGraphExecKernelNodeSetParams, _v2, 12000, kernel_node_at<2>)                     \
  X(cuGraphAddNode, , 12020, any_node_at<4>)                                           \
  X(cuGraphAddNode, _v2, 12030, any_node_at<5>)                                        \
  X(cuGraphAddNode, _v3, 13040, any_node_at<5>)                                        \
  X(cuGraphNodeSetParams, , 12020, any_node_at<1>)                                     \
  X(cuGraphNodeSetParams, _v2, 13040, any_node_at<1>)                                  \
  X(cuGraphExecNodeSetParams, , 12020, any_node_at<2>)                                 \
  X(cuGraphKernelNodeSetAttribute, , 12000, kernel_node_set_attribute)                 \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, , 12000, max_active_blocks)           \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, , 12000, max_active_blocks)  \
  X(cuOccupancyMaxPotentialBlockSize, , 12000, max_potential_block_size)               \
  X(cuOccupancyMaxPotentialBlockSizeWithFlags, , 12000, max_potential_block_size)      \
  X(cuOccupancyAvailableDynamicSMemPerBlock, , 12000, available_dynamic_shared_memory) \
  X(cuOccupancyMaxPotentialClusterSize, , 12000, max_potential_cluster_size)           \
  X(cuOccupancyMaxActiveClusters, , 12000, max_active_clusters)
// clang-format on

namespace kiln::emulating {
namespace {

int get_proc_address(const Call& call, const char* name, void** function);

// Gives the handler as many of the call's arguments as it declares.
template <class... Types>
int apply_handler(int (*handler)(const Call&, Types...), const Call& call) {
  return [&]<size_t... Index>(std::index_sequence<Index...>) {
    // NOLINTNEXTLINE(google-readability-casting,performance-no-int-to-ptr)
    return handler(call, (Types)call.arguments[Index]...);
  }
  (std::index_sequence_for<Types...>());
}

template <auto Handler>
int answer(Call call, std::atomic<void*>& real) noexcept try {
  constexpr int kNotInitialized = 3;
  if (real == nullptr) real = real_function(call.symbol);
  call.real = reinterpret_cast<AnyFunction>(real.load());
  if (call.real == nullptr) return kNotInitialized;
  const bool is_emulated = !guest::emulated_gpu_name().empty() && !sees_real_gpu(call.caller);
  return is_emulated ? apply_handler(Handler, call) : call();
} catch (const std::exception&) {
  constexpr int kOutOfMemory = 2;
  return kOutOfMemory;
}

}  // namespace

#define KILN_EXPORT(name, suffix, version, handler)                                           \
  extern "C" [[gnu::visibility("default")]] int name##suffix(                                 \
      Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, \
      Word l, Word m, Word n, Word o) {                                                       \
    static std::atomic<void*> real;                                                           \
    return answer<handler>({#name #suffix,                                                    \
                            #name,                                                            \
                            nullptr,                                                          \
                            __builtin_return_address(0),                                      \
                            {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o}},                   \
                           real);                                                             \
  }
KILN_WRAPPED_FUNCTIONS(KILN_EXPORT)

namespace {

struct Wrapped {
  std::string_view symbol;
  std::string_view name;
  int version;
  AnyFunction wrapper;
};

#define KILN_ROW(name, suffix, version, handler) {#name #suffix, #name, version, &name##suffix},
constexpr Wrapped kWrapped[] = {KILN_WRAPPED_FUNCTIONS(KILN_ROW)};

// The driver's result does not say which version of the function it is. So this looks up each known
// version too, and compares the addresses.
int get_proc_address(const Call& call, const char* name, void** function) {
  constexpr uint64_t kLegacyStream = 1;
  constexpr uint64_t kPerThreadStream = 2;
  const int result = call();
  if (result != 0 || *function == nullptr) return result;
  const char* wrapped_name = nullptr;
  for (const Wrapped& each : kWrapped) {
    if (each.name != name) continue;
    wrapped_name = each.name.data();
    void* candidate = nullptr;
    const uint64_t flags = each.symbol.ends_with("_ptsz") ? kPerThreadStream : kLegacyStream;
    call.with(1, &candidate).with(2, each.version).with(3, flags).with(4, nullptr)();
    if (candidate != *function) continue;
    *function = reinterpret_cast<void*>(each.wrapper);
    return result;
  }
  if (wrapped_name != nullptr) *function = watch_unknown_version(wrapped_name, *function);
  return result;
}

}  // namespace
}  // namespace kiln::emulating

namespace kiln::dropin {

bool may_be_wrapped(const char* name) { return has_prefix(name, "cu") || has_prefix(name, "nvml"); }

void* wrapper_for(void* handle, const char* name, const void* caller) noexcept try {
  using namespace emulating;
  // A search of the global scope finds the exported functions by itself.
  if (handle == RTLD_DEFAULT || handle == RTLD_NEXT || guest::emulated_gpu_name().empty())
    return nullptr;
  const Wrapped* found = std::ranges::find(kWrapped, name, &Wrapped::symbol);
  if (found == std::end(kWrapped) || sees_real_gpu(caller)) return nullptr;
  void* real = real_function(name);
  return real != nullptr && next_dlsym()(handle, name) == real
             ? reinterpret_cast<void*>(found->wrapper)
             : nullptr;
} catch (const std::exception&) {
  return nullptr;
}

}  // namespace kiln::dropin
