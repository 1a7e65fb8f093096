"""A JIT library launches the kernel that Kiln served, on a real GPU."""

import sys
import tempfile

from harness import write
from kiln_run import counts, kiln_run, library, needs_gpu

pytestmark = needs_gpu

# The inputs are small integers, so the product is exact in any order of additions.
CUTILE_PRODUCT = """
import sys, torch, cuda.tile as ct
SCALE = int(sys.argv[1])

@ct.kernel
def matmul(a, b, c):
    total = ct.zeros((64, 64), dtype=ct.float32)
    for k in range(ct.num_tiles(a, 1, (64, 32))):
        left, right = ct.load(a, (ct.bid(0), k), (64, 32)), ct.load(b, (k, ct.bid(1)), (32, 64))
        total = ct.mma(left, right, total)
    ct.store(c, (ct.bid(0), ct.bid(1)), total * SCALE)

a, b = torch.randint(-4, 5, (2, 256, 256)).half()
c = torch.zeros(256, 256).cuda()
ct.launch(torch.cuda.current_stream(), (4, 4), matmul, (a.cuda(), b.cuda(), c))
print(torch.equal(c.cpu(), a.float() @ b.float() * SCALE))
"""


def test_cutile_launches_a_served_kernel_with_the_right_result():
    variables, job = library("cutile"), write("job.py", CUTILE_PRODUCT)

    def run_with(scale, *flags):
        env = {**variables, "CUDA_TILE_CACHE_DIR": tempfile.mkdtemp(dir=".")}
        printed, _, tally = kiln_run([sys.executable, job, scale], *flags, env=env)
        assert printed == "True\n"
        return counts(tally, "cutile")

    assert [run_with(2), run_with(3)] == [(1, 0, 0)] * 2
    assert [run_with(scale, "--require-hit=cutile") for scale in (2, 3)] == [(0, 1, 0)] * 2
