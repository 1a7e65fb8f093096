"""CuTe DSL's cute.compile for sm_90a, with tvm-ffi and fake tensors as in vLLM. It needs no GPU."""

import os

os.environ["CUTE_DSL_ARCH"] = "sm_90a"

import cutlass
import torch  # noqa: F401 (or else the DSL imports it during the compile)
from cutlass import cute
from measure import cpu_seconds, report


@cute.kernel
def scale(x: cute.Tensor):
    i = cute.arch.block_idx()[0] * 256 + cute.arch.thread_idx()[0]
    if i < x.shape[0]:
        x[i] = x[i] * 2.0


@cute.jit
def launch(x: cute.Tensor):
    scale(x).launch(grid=(cute.ceil_div(x.shape[0], 256), 1, 1), block=(256, 1, 1))


started = cpu_seconds()
tensor = cute.runtime.make_fake_compact_tensor(cutlass.Float32, (cute.sym_int(),))
compiled = cute.compile(launch, tensor, options="--enable-tvm-ffi")
compiled.export_to_c("scale.o", function_name="scale")
report(started, "scale.o")
