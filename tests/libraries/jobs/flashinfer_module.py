"""FlashInfer's JIT, for an activation whose source it generates under the home folder."""

import os

from measure import cpu_seconds, report

os.environ["FLASHINFER_CUDA_ARCH_LIST"] = "9.0a"
from flashinfer.jit import activation

started = cpu_seconds()
module = activation.gen_act_and_mul_module("silu")
module.build(verbose=False)
report(started, module.jit_library_path)
