"""PyTorch's load_inline, which runs nvcc, the C++ compiler and a link through ninja."""

import os

from measure import cpu_seconds, report
from torch.utils.cpp_extension import load_inline

os.environ["TORCH_CUDA_ARCH_LIST"] = "9.0"
DEVICE = """
#include <c10/util/Exception.h>
__global__ void add_one(float* x) { x[blockIdx.x] += 1; }
void launch(float* x, int count) {
  TORCH_CHECK(count > 0, "the tensor is empty");
  add_one<<<count, 1>>>(x);
}"""
HOST = """
#include <torch/extension.h>
void launch(float*, int);
void add_one(torch::Tensor x) { launch(x.data_ptr<float>(), x.numel()); }"""

started = cpu_seconds()
module = load_inline("adding", HOST, DEVICE, functions=["add_one"], no_implicit_headers=True)
report(started, module.__file__)
