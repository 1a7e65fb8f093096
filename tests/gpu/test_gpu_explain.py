"""`kiln run --explain` on unmodified programs and the real driver. The numbers are Hopper's."""

import shutil
import sys

import pytest
from harness import ROOT, run, write
from kiln_run import kiln_run, needs_hopper

pytestmark = needs_hopper


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refused")

    def for_target(code):
        nvcc = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
        if not (folder / code).exists():
            flags = ["-std=c++20", "-cudart=static", f"-gencode=arch=compute_{code},code=sm_{code}"]
            run(nvcc, *flags, ROOT / "tests/gpu/refused.cu", "-o", folder / code)
        return folder / code

    return for_target


def refusal_of(command):
    """The only one. The program must do as it does without Kiln."""
    plain = run(*command, status=1)
    printed, _, tally = kiln_run(command, "--explain", status=1)
    assert printed == plain.stdout
    (error,) = tally["refusals"]
    print(error)
    return error


def numbers(error):
    return error["code"], int(error["required"]), int(error["limit"])


@pytest.mark.parametrize(
    ("mistake", "expected", "fix"),
    [
        ("opt-in", ("SHARED_MEMORY_EXCEEDED", 301024, 232448), 231424),
        ("no-opt-in", ("SHARED_MEMORY_EXCEEDED", 101024, 49152), 100000),
        ("bounds", ("LAUNCH_BOUNDS_EXCEEDED", 1024, 512), 512),
        ("cluster", ("INVALID_CLUSTER", 16, 8), 1),
        ("cooperative", ("COOPERATIVE_GRID_TOO_LARGE", 100000, 528), 528),
    ],
)
def test_a_program_with_a_static_runtime(build, mistake, expected, fix):
    error = refusal_of([build("90"), mistake])
    assert numbers(error) == expected and int(error["fixes"][0]["value"]) == fix
    assert mistake == "cooperative" or "demo::tile" in error["message"]


def test_a_program_for_another_architecture(build):
    error = refusal_of([build("80"), "none"])
    assert (error["code"], error["names"]) == ("NO_KERNEL_IMAGE", ["sm_80"])
    assert "demo::tile" in error["message"] and "sm_86" in error["fits_on"]


@pytest.mark.parametrize("mistake", ["none", "recovered"])
def test_a_program_that_succeeds_is_told_nothing(build, mistake):
    printed, said, tally = kiln_run([build("90"), mistake], "--explain")
    assert (printed, said, tally["refusals"]) == ("cudaSuccess\n", [], [])


def test_a_cupy_raw_kernel(build):
    pytest.importorskip("cupy")
    program = """import cupy
kernel = cupy.RawKernel('extern "C" __global__ void fill(int* p) { *p = 1; }', "fill")
kernel((1,), (32,), (cupy.zeros(1, "int32"),), shared_mem=250000)
"""
    error = refusal_of([sys.executable, write("job.py", program)])
    assert numbers(error) == ("SHARED_MEMORY_EXCEEDED", 250000, 232448)
    assert error["message"].startswith("fill ")


def test_pytorchs_block_sparse_attention(build):
    pytest.importorskip("torch")
    program = """import torch
from torch.sparse._triton_ops import _scaled_dot_product_attention as attention
x = torch.randn(1, 1, 512, 16, device="cuda", dtype=torch.bfloat16)
mask = torch.ones(512, 512, device="cuda", dtype=torch.bfloat16).to_sparse_bsr(256)
attention(x, x, x, mask)
"""
    _, said, tally = kiln_run([sys.executable, write("job.py", program)], "--explain", status=1)
    (error,) = tally["refusals"]
    print(error)
    assert numbers(error) == ("SHARED_MEMORY_EXCEEDED", 262144, 232448)
    assert said == ["kiln: Triton raised OutOfResources:"] and "_kernel needs" in error["message"]
