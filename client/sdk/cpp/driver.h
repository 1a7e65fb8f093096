// Declares the part of the CUDA Driver API that Kiln uses, and loads it on first use. The API's
// types and constants are a stable ABI, and are repeated here so that Kiln builds without CUDA.
#pragma once

#include <string_view>

#include "kiln/module.h"

namespace kiln::cuda {

using Result = int;
using Handle = void*;

constexpr Result kCooperativeLaunchTooLarge = 720;
constexpr Result kStreamCaptureImplicit = 906;
constexpr Result kInvalidClusterSize = 912;

constexpr int kMaxDynamicSharedSizeBytes = 8;
constexpr int kNonPortableClusterSizeAllowed = 14;

struct LaunchAttribute {
  static constexpr int kCooperative = 2;
  static constexpr int kClusterDimension = 4;

  int id;
  alignas(8) std::array<uint32_t, 16> value;
};

struct LaunchConfig {
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t shared_bytes;
  CUstream_st* stream;
  const LaunchAttribute* attributes;
  uint32_t attribute_count;
};

// Returns a function of libcuda.so.1. Throws a Refusal if there is no driver, or if it is too old.
void* driver_function(const char* name);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define KILN_DRIVER_FUNCTION(name, ...) \
  Result (*name)(__VA_ARGS__) = reinterpret_cast<Result (*)(__VA_ARGS__)>(driver_function(#name))
// NOLINTEND(bugprone-macro-parentheses)

// Constructing this struct looks up all of its functions. Use the instance that `driver` returns.
struct Driver {
  KILN_DRIVER_FUNCTION(cuInit, unsigned);
  KILN_DRIVER_FUNCTION(cuGetErrorName, Result, const char**);
  KILN_DRIVER_FUNCTION(cuDriverGetVersion, int*);
  KILN_DRIVER_FUNCTION(cuDeviceGetCount, int*);
  KILN_DRIVER_FUNCTION(cuDeviceGetName, char*, int, int);
  KILN_DRIVER_FUNCTION(cuDeviceGetAttribute, int*, int, int);
  KILN_DRIVER_FUNCTION(cuDevicePrimaryCtxRetain, Handle*, int);
  KILN_DRIVER_FUNCTION(cuCtxGetCurrent, Handle*);
  KILN_DRIVER_FUNCTION(cuCtxGetDevice, int*);
  KILN_DRIVER_FUNCTION(cuCtxPushCurrent_v2, Handle);
  KILN_DRIVER_FUNCTION(cuCtxPopCurrent_v2, Handle*);
  KILN_DRIVER_FUNCTION(cuStreamGetCtx, CUstream_st*, Handle*);
  KILN_DRIVER_FUNCTION(cuStreamIsCapturing, CUstream_st*, int*);
  KILN_DRIVER_FUNCTION(cuStreamWaitEvent, CUstream_st*, Handle, unsigned);
  KILN_DRIVER_FUNCTION(cuEventCreate, Handle*, unsigned);
  KILN_DRIVER_FUNCTION(cuEventRecord, Handle, CUstream_st*);
  KILN_DRIVER_FUNCTION(cuEventDestroy_v2, Handle);
  KILN_DRIVER_FUNCTION(cuPointerGetAttributes, unsigned, const int*, void**, uint64_t);
  KILN_DRIVER_FUNCTION(cuTensorMapEncodeTiled, void*, int, uint32_t, void*, const uint64_t*,
                       const uint64_t*, const uint32_t*, const uint32_t*, int, int, int, int);
  KILN_DRIVER_FUNCTION(cuLibraryLoadData, Handle*, const void*, void*, void*, unsigned, void*,
                       void*, unsigned);
  KILN_DRIVER_FUNCTION(cuLibraryUnload, Handle);
  KILN_DRIVER_FUNCTION(cuLibraryGetKernel, Handle*, Handle, const char*);
  KILN_DRIVER_FUNCTION(cuKernelGetFunction, CUfunc_st**, Handle);
  KILN_DRIVER_FUNCTION(cuKernelSetAttribute, int, int, Handle, int);
  KILN_DRIVER_FUNCTION(cuLaunchKernelEx, const LaunchConfig*, CUfunc_st*, void**, void**);
};

#undef KILN_DRIVER_FUNCTION

// Loads and initialises the driver on first use. Throws a Refusal if there is no driver or no GPU.
const Driver& driver();

// Throws a Refusal unless `result` is success. `doing` names the operation in the message.
void check(Result result, std::string_view doing);

// Returns the GPU with its limits, which are read once. Throws a Refusal if there is no such GPU.
const v1::Device& device(int ordinal);

// Returns the GPU whose memory holds `address`, or nothing for pinned or managed memory.
std::optional<int> device_holding(uint64_t address);

// Returns whether work on `stream` would be captured into a graph, or would invalidate another
// stream's capture. A context must be current.
bool is_capturing(CUstream_st* stream);

// Makes later work on the second stream wait for the work that is now queued on the first stream.
// Does nothing if either stream is being captured, since a graph cannot depend on a stream outside
// the capture.
void order_streams(const LaunchOptions& first, const LaunchOptions& second);

// Makes the CUDA context that LaunchOptions selects current, and restores the previous context on
// destruction.
class ContextScope {
 public:
  explicit ContextScope(const LaunchOptions& options);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

  int ordinal() const { return ordinal_; }

 private:
  int ordinal_ = 0;
  bool pushed_ = false;
};

}  // namespace kiln::cuda
