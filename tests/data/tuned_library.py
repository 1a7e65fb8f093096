"""A forward pass with the autotuned Triton kernels of a public library. Needs a GPU.

usage: tuned_library.py fla|mamba
fla needs what tests/libraries/requirements/fla.txt lists. mamba needs einops, and the Python files
of mamba-ssm, which `MAMBA_SKIP_CUDA_BUILD=TRUE pip install --no-deps mamba-ssm` installs.
Prints a checksum of the results and the seconds that the work took, imports left out.
"""

import functools
import importlib.util
import sys
import time

import torch

BATCH, LENGTH, HEADS, WIDTH = 2, 2048, 16, 128


def fla():
    """The prefill of a gated delta network."""
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    q, k, v = (torch.randn(BATCH, LENGTH, HEADS, WIDTH).bfloat16().cuda() for _ in range(3))
    gate = torch.nn.functional.logsigmoid(torch.randn(BATCH, LENGTH, HEADS)).cuda()
    beta = torch.rand(BATCH, LENGTH, HEADS).bfloat16().cuda()
    settings = {"output_final_state": True, "use_qk_l2norm_in_kernel": True}
    return functools.partial(chunk_gated_delta_rule, q, k, v, gate, beta, **settings)


def mamba():
    """The prefill of Mamba-2."""
    # The package's own start imports a CUDA extension that these kernels do not need.
    sys.modules["mamba_ssm"] = importlib.util.module_from_spec(importlib.util.find_spec("mamba_ssm"))
    from mamba_ssm.ops.triton.ssd_combined import mamba_chunk_scan_combined

    x = torch.randn(BATCH, LENGTH, HEADS, 64).bfloat16().cuda()
    step, decay = (torch.rand(BATCH, LENGTH, HEADS) / 10).cuda(), (-torch.rand(HEADS)).cuda()
    b, c = (torch.randn(BATCH, LENGTH, 1, WIDTH).bfloat16().cuda() for _ in range(2))
    return functools.partial(mamba_chunk_scan_combined, x, step, decay, b, c, 256, return_final_states=True)


torch.manual_seed(0)
work = {"fla": fla, "mamba": mamba}[sys.argv[1]]()
torch.cuda.synchronize()
start = time.perf_counter()
results = work()
torch.cuda.synchronize()
seconds = time.perf_counter() - start
# Configurations add in different orders, so only the first digits agree.
checksum = sum(result.cpu().double().abs().mean().item() for result in results)
print(f"{sys.argv[1]} checksum={checksum:.2e} seconds={seconds:.3f}")
