"""What needs a GPU. Each test is skipped, with its reason, where there is none."""

import ctypes
import gc
import sys
import types
from pathlib import Path

import kiln
import pytest
from harness import cli, gtest_suites, in_parallel, run, run_gtest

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
# It reads late, so work that fails to wait for it shows.
SLOW_DOUBLE = """
extern "C" __global__ void slow_double(float* x) {
  for (const long long start = clock64(); clock64() - start < 400000000;) {}
  x[threadIdx.x] *= 2;
}"""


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


def test_a_tensor_map_of_a_small_view_is_made_and_used_on_a_new_thread(torch):
    if torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("this GPU has no TMA")
    view, out = torch.rand(32, 1024, device="cuda")[:, :64], torch.zeros(32, 32, device="cuda")
    program = kiln.Program(TMA_AND_CLUSTER, options=["-default-device"])
    kernel = kiln.Client().compile(program).kernel()
    (tiles,) = in_parallel(1, lambda _: kiln.TensorMap(view, box=(8, 32)))
    in_parallel(1, lambda _: kernel(tiles, out, Affine(1, 0), grid=4, block=256, cluster=2))
    assert torch.equal(out, view[:, 32:].reshape(2, 2, 8, 32).flip(1).reshape(32, 32))


def test_a_graph_is_replayed_after_its_kernel_is_dropped(torch):
    client, x = kiln.Client(), torch.zeros(32, device="cuda")
    add, bystander = client.compile(ADD).kernel(), client.compile(ADD).kernel()
    add(x, 1.0, grid=1, block=32)
    bystander(x, 1.0, grid=1, block=32)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        add(x, 10.0, grid=1, block=32)
        del bystander
        gc.collect()
    del add
    gc.collect()
    # A first launch unloads what was dropped.
    client.compile(ADD).kernel()(x, 100.0, grid=1, block=32)
    graph.replay()
    graph.replay()
    assert x[0].item() == 122


def test_a_kernel_may_be_dropped_while_it_runs(torch):
    client, x = kiln.Client(), torch.ones(32, device="cuda")
    add = client.compile(ADD).kernel()
    client.compile(SLOW_DOUBLE).kernel()(x, grid=1, block=32)
    gc.collect()
    add(x, 1.0, grid=1, block=32)
    assert x[0].item() == 3


def with_own_stream(tensor, stream):
    interface = {**tensor.__cuda_array_interface__, "version": 3, "stream": stream.cuda_stream}
    return types.SimpleNamespace(__cuda_array_interface__=interface)


@pytest.mark.parametrize("on_another_stream", [False, True])
def test_a_launch_keeps_in_order_with_an_arrays_own_stream(torch, on_another_stream):
    client, x = kiln.Client(), torch.ones(32, device="cuda")
    add, slow_double = client.compile(ADD).kernel(), client.compile(SLOW_DOUBLE).kernel()
    # Loading a kernel may wait for the whole GPU, which would hide a missing wait.
    add(x, 0.0, grid=1, block=32)
    slow_double(x, grid=1, block=32)
    torch.cuda.synchronize()
    # PyTorch's streams do not wait for the default one.
    own, given = torch.cuda.Stream(), torch.cuda.Stream() if on_another_stream else None
    array = with_own_stream(x, own)

    slow_double(x, grid=1, block=32, stream=own)
    in_parallel(1, lambda _: add(array, 1.0, grid=1, block=32, stream=given))
    torch.cuda.synchronize()
    assert x[0].item() == 5

    slow_double(array, grid=1, block=32, stream=given)
    add(x, 1.0, grid=1, block=32, stream=own)
    torch.cuda.synchronize()
    assert x[0].item() == 11


def test_an_array_with_only_dlpack(torch):
    add, x = kiln.Client().compile(ADD).kernel(), torch.zeros(64, device="cuda")
    view = x[32:]
    array = types.SimpleNamespace(
        __dlpack__=view.__dlpack__, __dlpack_device__=view.__dlpack_device__
    )
    add(array, 1.0, grid=1, block=32)
    assert x.tolist() == [0] * 32 + [1] * 32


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
