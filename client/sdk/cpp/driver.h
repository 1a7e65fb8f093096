// The part of the CUDA Driver API that Kiln uses, loaded at first use. Its types and numbers are
// a stable ABI, and are restated so that Kiln builds with no CUDA.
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

struct Driver {
  Result (*cuInit)(unsigned);
  Result (*cuGetErrorName)(Result, const char**);
  Result (*cuDriverGetVersion)(int*);
  Result (*cuDeviceGetCount)(int*);
  Result (*cuDeviceGetName)(char*, int, int);
  Result (*cuDeviceGetAttribute)(int*, int, int);
  Result (*cuDevicePrimaryCtxRetain)(Handle*, int);
  Result (*cuCtxGetCurrent)(Handle*);
  Result (*cuCtxGetDevice)(int*);
  Result (*cuCtxPushCurrent_v2)(Handle);
  Result (*cuCtxPopCurrent_v2)(Handle*);
  Result (*cuStreamGetCtx)(CUstream_st*, Handle*);
  Result (*cuStreamIsCapturing)(CUstream_st*, int*);
  Result (*cuStreamWaitEvent)(CUstream_st*, Handle, unsigned);
  Result (*cuEventCreate)(Handle*, unsigned);
  Result (*cuEventRecord)(Handle, CUstream_st*);
  Result (*cuEventDestroy_v2)(Handle);
  Result (*cuPointerGetAttributes)(unsigned, const int*, void**, uint64_t);
  Result (*cuTensorMapEncodeTiled)(void*, int, uint32_t, void*, const uint64_t*, const uint64_t*,
                                   const uint32_t*, const uint32_t*, int, int, int, int);
  Result (*cuLibraryLoadData)(Handle*, const void*, void*, void*, unsigned, void*, void*, unsigned);
  Result (*cuLibraryUnload)(Handle);
  Result (*cuLibraryGetKernel)(Handle*, Handle, const char*);
  Result (*cuKernelGetFunction)(CUfunc_st**, Handle);
  Result (*cuKernelSetAttribute)(int, int, Handle, int);
  Result (*cuLaunchKernelEx)(const LaunchConfig*, CUfunc_st*, void**, void**);
};

// Throws a Refusal if there is no driver, or it finds no GPU.
const Driver& driver();

// Throws a Refusal that says what was being done.
void check(Result result, std::string_view doing);

// Read once. Throws a Refusal if there is no such GPU.
const v1::Device& device(int ordinal);

// The GPU whose memory holds `address`. None for pinned or managed memory, which all can reach.
std::optional<int> device_holding(uint64_t address);

// Whether work on `stream` would go into a graph, or disturb a capture. Needs a current context.
bool is_capturing(CUstream_st* stream);

// Has later work on the second stream wait for the work that is now on the first. Does nothing if
// either is being captured, since a graph cannot depend on a stream outside it.
void order_streams(const LaunchOptions& first, const LaunchOptions& second);

// Makes current the context that LaunchOptions describes, for its own lifetime.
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
