// The part of CUPTI's callback API that Kiln uses. It is declared here so that Kiln builds without
// the CUDA headers.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace kiln::explaining {

// CUpti_driver_api_trace_cbid. The driver has a second form of each launch, for per-thread streams.
enum Call : uint32_t {
  kModuleLoad = 18,
  kModuleLoadData = 19,
  kModuleLoadDataEx = 20,
  kModuleLoadFatBinary = 21,
  kLaunchKernel = 307,
  kLaunchKernelPerThread = 442,
  kLaunchCooperativeKernel = 477,
  kLaunchCooperativeKernelPerThread = 478,
  kFuncSetAttribute = 481,
  kLaunchKernelEx = 652,
  kLaunchKernelExPerThread = 653,
  kLibraryLoadData = 678,
  kLibraryLoadFromFile = 679,
  kLibraryUnload = 680,
  kLibraryGetKernel = 681,
  kLibraryGetModule = 682,
  kKernelGetFunction = 683,
  kKernelSetAttribute = 687,
};

// The start of CUpti_CallbackData.
struct CallData {
  int is_exit;
  const char* function;
  // The call's arguments, as a struct.
  const void* arguments;
  const int* result;
  const char* symbol;
};

using Callback = void (*)(void* own, int domain, Call call, const CallData* data);

// Registers `callback` for the given driver calls. Returns the reason if CUPTI could not be used.
// Returns "" on success, and also if no CUPTI was found.
std::string subscribe(Callback callback, std::span<const Call> calls);

}  // namespace kiln::explaining
