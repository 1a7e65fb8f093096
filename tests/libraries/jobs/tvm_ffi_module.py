"""tvm-ffi's build_inline, which runs nvcc, the C++ compiler and a link through ninja."""

import os

import tvm_ffi.cpp
from measure import cpu_seconds, report

os.environ["TVM_FFI_CUDA_ARCH_LIST"] = "9.0"
DECLARATION = "void add_one(tvm::ffi::TensorView x)"
DEVICE = f"""
__global__ void kernel(float* x) {{ x[blockIdx.x] += 1; }}
{DECLARATION} {{
  TVM_FFI_ICHECK(x.ndim() == 1);
  kernel<<<x.size(0), 1>>>(static_cast<float*>(x.data_ptr()));
}}"""

started = cpu_seconds()
sources = {"cpp_sources": f"{DECLARATION};", "cuda_sources": DEVICE}
report(started, tvm_ffi.cpp.build_inline("adding", functions=["add_one"], **sources))
