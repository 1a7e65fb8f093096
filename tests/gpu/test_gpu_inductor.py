"""torch.compile under `kiln run`, with Triton's kernels on a real GPU."""

import sys
import tempfile
from pathlib import Path

import pytest
from harness import write
from kiln_run import counts, kiln_run

pytestmark = pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="there is no GPU")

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


def test_a_graph_with_the_programs_own_kernel_is_served_at_tritons_level():
    pytest.importorskip("torch")
    job = write("job.py", OWN_KERNEL)

    def run_with(constant):
        names = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
        caches = {name: str(Path(tempfile.mkdtemp(dir=".")).absolute()) for name in names}
        printed, _, tally = kiln_run([sys.executable, job, constant], env=caches, timeout=300)
        assert counts(tally, "inductor") == (0, 0, 1)
        return float(printed), counts(tally, "triton")[0] > 0

    assert [run_with(k) for k in (2, 3, 3)] == [(768, True), (1024, True), (1024, False)]
