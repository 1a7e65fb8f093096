"""torch.compile under `kiln run`, with Triton's kernels on a real GPU."""

import sys
import tempfile
from pathlib import Path

import pytest
from harness import write
from kiln_run import counts, kiln_run, needs_gpu

pytestmark = needs_gpu

OWN_KERNEL = """
import sys, torch, triton, triton.language as tl
K = tl.constexpr(int(sys.argv[1]))

@triton.autotune([triton.Config({"B": block}) for block in (64, 128)], key=[])
@triton.jit
def scale(x, y, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + i, tl.load(x + i) * K)

def scaled(x):
    y = torch.empty_like(x)
    scale[lambda meta: (256 // meta["B"],)](x, y)
    return y + 1

print(torch.compile(scaled)(torch.ones(256, device="cuda")).sum().item())
"""


def empty_caches():
    names = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
    return {name: str(Path(tempfile.mkdtemp(dir=".")).absolute()) for name in names}


def test_a_graph_with_the_programs_own_kernel_is_served_at_tritons_level():
    pytest.importorskip("torch")
    job = write("job.py", OWN_KERNEL)

    def run_with(constant):
        printed, _, tally = kiln_run(
            [sys.executable, job, constant], env=empty_caches(), timeout=300
        )
        assert counts(tally, "inductor") == (0, 0, 1)
        return float(printed), counts(tally, "triton")[0] > 0

    assert [run_with(k) for k in (2, 3, 3)] == [(768, True), (1024, True), (1024, False)]


FLEX_ATTENTION = """
import torch
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

torch.manual_seed(0)
q, k, v = (torch.randn(2, 4, 512, 64, device="cuda").half().requires_grad_() for _ in range(3))
mask = create_block_mask(lambda b, h, query, key: query >= key, None, None, 512, 512)
out = torch.compile(flex_attention, mode="max-autotune")(q, k, v, block_mask=mask)
ours = [out, *torch.autograd.grad(out.sum(), (q, k, v))]
out = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
expected = [out, *torch.autograd.grad(out.sum(), (q, k, v))]
torch.testing.assert_close(ours, expected, atol=0.02, rtol=0.02)
"""


# With one thread, Inductor compiles in the program's process, and so changes Triton's ptxas there.
@pytest.mark.parametrize("threads", ["1", "8"])
def test_the_second_run_of_flex_attention_with_max_autotune_compiles_nothing(threads):
    pytest.importorskip("torch")
    command = [sys.executable, write("job.py", FLEX_ATTENTION)]
    variables = {"TORCHINDUCTOR_COMPILE_THREADS": threads}
    # These statistics are lines of JSON on stderr, like Kiln's counts.
    variables["TORCHINDUCTOR_MAX_AUTOTUNE_REPORT_CHOICES_STATS"] = "0"
    _, _, cold = kiln_run(command, env=variables | empty_caches(), timeout=600)
    assert counts(cold, "inductor") == (2, 0, 0)
    _, _, warm = kiln_run(command, "--require-hit", env=variables | empty_caches(), timeout=300)
    assert (warm["compiles"], counts(warm, "inductor")) == (0, (0, 2, 0))
