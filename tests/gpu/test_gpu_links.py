"""Links and fatbins on a GPU. Each test is skipped, with its reason, where there is none."""

import json
import sys
from pathlib import Path

import kiln
import pytest
from harness import cli, run, write
from link_inputs import KERNEL, LAUNCHES_ON_DEVICE, operator

LIBRARY_KERNEL = """
#include <cub/block/block_scan.cuh>
__device__ int combine(int, int);
extern "C" __global__ void scan(int* x) {
  using Scan = cub::BlockScan<int, 256>;
  __shared__ Scan::TempStorage storage;
  int& own = x[threadIdx.x];
  Scan(storage).InclusiveScan(own, own, [](int a, int b) { return combine(a, b); });
}"""
# cuSPARSE is linked with nvJitLink's versioned symbols, so PyTorch loads only if they resolve.
SPARSE_MATMUL = """
import torch
torch.manual_seed(0)
a, b = (torch.randint(4, (256, 256)).float() for _ in range(2))
a *= torch.rand(256, 256) < 0.1
product = (a.cuda().to_sparse_csr() @ b.cuda()).cpu()
assert torch.equal(product, a @ b)
print(product.sum().item())
"""
LINKER = f"""
import cupy
from cuda.core import Device, LaunchConfig, Linker, LinkerOptions, Program, ProgramOptions, launch
device = Device()
device.set_current()
arch = "sm_" + device.arch
for kind, lto in (("ltoir", True), ("ptx", False)):
    optimised = dict(link_time_optimization=lto or None)
    options = ProgramOptions(arch=arch, relocatable_device_code=True, **optimised)
    parts = [Program(text, "c++", options).compile(kind) for text in {[KERNEL, operator(3)]}]
    linker = Linker(*parts, options=LinkerOptions(arch=arch, link_time_optimization=lto))
    linked = linker.link("cubin")
    x = cupy.asarray([float(n) for n in range(256)], dtype="f")
    device.sync()
    kernel = linked.get_kernel("apply")
    launch(device.default_stream, LaunchConfig(grid=1, block=256), kernel, x.data.ptr)
    device.sync()
    assert x.get().tolist() == [n * 3 + 1 for n in reversed(range(256))]
    print(kind, len(linked.code))
"""


@pytest.fixture
def cupy():
    cupy = pytest.importorskip("cupy")
    if not cupy.cuda.is_available():
        pytest.skip("there is no GPU")
    return cupy


def test_a_users_function_in_a_library_kernel_matches_the_cpu(cupy):
    import numpy as np

    values = np.random.default_rng(0).integers(1 << 20, size=256, dtype=np.int32)
    with kiln.Client() as client:
        for expression, reference in (("a ^ b", np.bitwise_xor), ("max(a, b)", np.maximum)):
            combine = f"__device__ int combine(int a, int b) {{ return {expression}; }}"
            x = cupy.asarray(values)
            client.link([LIBRARY_KERNEL, combine], lto=True).kernel()(x, grid=1, block=256)
            assert np.array_equal(x.get(), reference.accumulate(values))
        # Three sources were compiled, and two links made.
        assert client.stats().compiles == 5


def test_a_device_side_launch_runs(cupy):
    x = cupy.zeros(32, dtype="i")
    with kiln.Client() as client:
        client.link([LAUNCHES_ON_DEVICE]).kernel("parent")(x, grid=1, block=1)
    assert x.get().tolist() == list(range(32))


@pytest.mark.parametrize("targets", ["sm_80,native,sm_120", "sm_75,compute_75"])
def test_a_fatbin_matches_the_cpu(cupy, targets):
    source = write("k.cu", KERNEL + operator(3))
    cli("compile", source, "-t", targets, "--emit", "fatbin", "-o", "k.fatbin")
    x = cupy.arange(256, dtype="f")
    cupy.RawModule(path=str(Path("k.fatbin").absolute())).get_function("apply")((1,), (256,), (x,))
    assert x.get().tolist() == [n * 3 + 1 for n in reversed(range(256))]


@pytest.mark.parametrize(
    ("module", "script", "links"),
    [("torch", SPARSE_MATMUL, None), ("cuda.core", LINKER, 2)],
    ids=["sparse matmul", "Linker"],
)
def test_a_framework_runs_the_second_time_with_no_link(cupy, module, script, links):
    pytest.importorskip(module)
    command = [sys.executable, "-c", script]
    expected = run(*command).stdout
    runs = [cli("run", "--json", *flags, "--", *command) for flags in (["--verify"], [])]
    printed, again = (each.stdout for each in runs)
    first, second = (
        json.loads(each.stderr.splitlines()[-1])["tools"]["nvjitlink"] for each in runs
    )
    print(module, first, second)
    assert printed == again == expected and links in (None, first["compiles"])
    assert (second["compiles"], second["fall_backs"]) == (0, 0)
    assert second["hits"] == first["compiles"] + first["hits"]
