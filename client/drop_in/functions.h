// The NVRTC functions that the drop-in wraps. All others go straight to the real library.
// Each takes at most six integers or pointers, which travel in registers, and returns an int.
#pragma once

#include <array>
#include <cstddef>

// Those of CUDA 12 and of CUDA 13.
#define KILN_NVRTC_COMMON_FUNCTIONS(X) \
  X(CreateProgram)                     \
  X(DestroyProgram)                    \
  X(CompileProgram)                    \
  X(AddNameExpression)                 \
  X(GetLoweredName)                    \
  X(SetFlowCallback)                   \
  X(GetProgramLog)                     \
  X(GetProgramLogSize)                 \
  X(GetCUBIN)                          \
  X(GetCUBINSize)                      \
  X(GetPTX)                            \
  X(GetPTXSize)                        \
  X(GetLTOIR)                          \
  X(GetLTOIRSize)
#define KILN_NVRTC_FUNCTIONS(X) KILN_NVRTC_COMMON_FUNCTIONS(X) X(GetNVVM) X(GetNVVMSize)

namespace kiln::dropin {

#define KILN_ENUMERATOR(name) k##name,
enum Function : size_t { KILN_NVRTC_FUNCTIONS(KILN_ENUMERATOR) kFunctionCount };

#define KILN_SYMBOL_NAME(name) "nvrtc" #name,
constexpr const char* kFunctionNames[] = {KILN_NVRTC_FUNCTIONS(KILN_SYMBOL_NAME)};

using Arguments = std::array<void*, 6>;
using AnyFunction = int (*)(void*, void*, void*, void*, void*, void*);

}  // namespace kiln::dropin
