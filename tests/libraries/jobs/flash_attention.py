"""FlashAttention 4's forward kernel for sm_90, compiled on fake tensors. It needs no GPU."""

import os

os.environ.update(
    CUTE_DSL_ARCH="sm_90a", FLASH_ATTENTION_ARCH="sm_90", FLASH_ATTENTION_NUM_SMS="132"
)

import torch
from flash_attn.cute import interface
from measure import cpu_seconds, report
from torch._subclasses.fake_tensor import FakeTensorMode

with FakeTensorMode():
    q, k, v = (torch.empty(2, 1024, 8, 128, dtype=torch.bfloat16, device="cuda") for _ in range(3))
    started = cpu_seconds()
    interface._flash_attn_fwd(q, k, v, causal=True)
    seconds = cpu_seconds() - started
(compiled,) = interface._flash_attn_fwd.compile_cache.cache.values()
compiled.export_to_c("forward.o", function_name="forward")
# FlashAttention exports nothing by default, so the export is left out of the time.
report(cpu_seconds() - seconds, "forward.o")
