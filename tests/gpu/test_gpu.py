"""What needs a GPU. Each test is skipped, with its reason, where there is none."""

import ctypes
import re
import sys
from pathlib import Path

import kiln
import pytest
from harness import ROOT, cli, gtest_suites, run, run_gtest

TMA_AND_CLUSTER = r"""
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda/barrier>
#include <cuda/ptx>

struct Affine { float scale; double shift; };

// Each block fetches one tile by TMA, then writes out the tile of the other block in its cluster.
extern "C" __global__
void swap_tiles(const __grid_constant__ CUtensorMap map, float* out, Affine f) {
  __shared__ alignas(128) float tile[8][32];
  __shared__ alignas(8) uint64_t arrived;
  namespace ptx = cuda::ptx;
  const auto cluster = cooperative_groups::this_cluster();
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&arrived, 1);
    ptx::fence_proxy_async();
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &arrived,
                                   sizeof tile);
    const int32_t corner[2] = {32, int32_t(blockIdx.x * 8)};
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, &map, corner, &arrived);
    while (!ptx::mbarrier_try_wait_parity(&arrived, 0)) {}
  }
  cluster.sync();
  const float* other = cluster.map_shared_rank(&tile[0][0], cluster.block_rank() ^ 1);
  out[blockIdx.x * 256 + threadIdx.x] = other[threadIdx.x] * f.scale + f.shift;
  cluster.sync();
}
"""
ADD = 'extern "C" __global__ void add(float* x, float y) { x[threadIdx.x] += y; }'


class Affine(ctypes.Structure):
    _fields_ = (("scale", ctypes.c_float), ("shift", ctypes.c_double))


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return torch


@pytest.fixture
def cupy(torch):
    return pytest.importorskip("cupy")


@pytest.mark.parametrize(("program", "suite"), gtest_suites("kiln_gpu_tests"))
def test_suite(program, suite):
    run_gtest(program, suite)


def test_the_readmes_example(torch):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert torch.equal(names["x"], torch.full_like(names["x"], 2.5))


def test_a_tensor_map_a_cluster_and_a_struct(torch):
    if torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("this GPU has no TMA")
    matrix, out = torch.rand(32, 64, device="cuda"), torch.zeros(32, 32, device="cuda")
    kernel = (
        kiln.Client().compile(kiln.Program(TMA_AND_CLUSTER, options=["-default-device"])).kernel()
    )
    kernel(kiln.TensorMap(matrix, box=(8, 32)), out, Affine(2, 1), grid=4, block=256, cluster=2)
    torch.testing.assert_close(
        out, matrix[:, 32:].reshape(2, 2, 8, 32).flip(1).reshape(32, 32) * 2 + 1
    )
    with pytest.raises(kiln.KernelError, match="INVALID_CLUSTER"):
        kernel(kiln.TensorMap(matrix, box=(8, 32)), out, Affine(), grid=3, block=256, cluster=2)


def test_a_launch_goes_to_pytorchs_current_stream(torch):
    add, x = kiln.Client().compile(ADD).kernel(), torch.zeros(32, device="cuda")
    add(x, 1.0, grid=1, block=32)
    # A graph captures only what is launched on its own stream.
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        add(x, 10.0, grid=1, block=32)
    graph.replay()
    graph.replay()
    assert x[0].item() == 21
    with pytest.raises(kiln.KernelError, match="host"):
        add(x.cpu(), 1.0, grid=1, block=32)


def test_a_launch_goes_to_cupys_current_stream(cupy):
    add, x = kiln.Client().compile(ADD).kernel(), cupy.zeros(32, "float32")
    add(x, 1.0, grid=1, block=32)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        add(x, cupy.float32(10), grid=1, block=32)
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        assert x.get()[0] == 21


def test_an_unmodified_program_hits_on_its_second_run(cupy):
    program = [sys.executable, "-c", "import cupy; print((cupy.arange(9.0) * 2).sum())"]
    expected = run(*program, env={"CUPY_CACHE_DIR": str(Path("plain").absolute())}).stdout
    for flags in ([], ["--require-hit"]):
        env = {"CUPY_CACHE_DIR": str(Path(f"cache{len(flags)}").absolute())}
        assert cli("run", *flags, "--", *program, env=env).stdout == expected
