"""CuTe DSL under `kiln run`: a served kernel runs on a real GPU."""

import sys
import tempfile
from pathlib import Path

import pytest
from harness import write
from kiln_run import counts, kiln_run, needs_gpu

pytestmark = needs_gpu

# The kernel is launched in three ways, and each is a compile of its own.
JOB = """
import sys, torch, cutlass, cutlass.cute as cute
from cutlass.cute.runtime import from_dlpack

@cute.kernel
def scale(x: cute.Tensor, factor: cutlass.Constexpr):
    i = cute.arch.block_idx()[0] * 128 + cute.arch.thread_idx()[0]
    x[i] = x[i] * factor

@cute.jit
def launch(x: cute.Tensor, factor: cutlass.Constexpr):
    scale(x, factor).launch(grid=(2, 1, 1), block=(128, 1, 1))

x = torch.arange(256.0, device="cuda")
launch(from_dlpack(x), int(sys.argv[1]))
cute.compile(launch, from_dlpack(x), 5)(from_dlpack(x))
cute.compile(launch, from_dlpack(x, enable_tvm_ffi=True), 7, options="--enable-tvm-ffi")(x)
print(x.tolist())
"""


def test_a_served_kernel_gives_the_right_result():
    for name in ("torch", "nvidia_cutlass_dsl", "tvm_ffi"):
        pytest.importorskip(name)
    job = write("job.py", JOB)

    def run_with(factor):
        cache = {"CUTE_DSL_CACHE_DIR": str(Path(tempfile.mkdtemp(dir=".")).absolute())}
        printed, _, tally = kiln_run([sys.executable, job, factor], env=cache, timeout=300)
        assert printed.strip() == str([i * factor * 35.0 for i in range(256)])
        return counts(tally, "cute")

    assert [run_with(factor) for factor in (2, 2, 3)] == [(3, 0, 0), (0, 3, 0), (1, 2, 0)]
