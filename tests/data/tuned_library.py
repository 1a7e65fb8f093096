"""The prefill of a gated delta network, with the autotuned kernels of flash-linear-attention.

Needs a GPU, and what tests/libraries/requirements/fla.txt lists.
Prints a checksum of the results and the seconds that the work took, imports left out.
"""

import time

import torch
from fla.ops.gated_delta_rule import chunk_gated_delta_rule

torch.manual_seed(0)
batch, length, heads, width = 2, 2048, 16, 128
q, k, v = (torch.randn(batch, length, heads, width).bfloat16().cuda() for _ in range(3))
gate = torch.nn.functional.logsigmoid(torch.randn(batch, length, heads)).cuda()
beta = torch.rand(batch, length, heads).bfloat16().cuda()
torch.cuda.synchronize()

start = time.perf_counter()
results = chunk_gated_delta_rule(
    q, k, v, gate, beta, output_final_state=True, use_qk_l2norm_in_kernel=True
)
torch.cuda.synchronize()
seconds = time.perf_counter() - start
# Configurations add in different orders, so only the first digits agree.
checksum = sum(result.cpu().double().abs().mean().item() for result in results)
print(f"fla checksum={checksum:.2e} seconds={seconds:.3f}")
