"""Tuning under `kiln run`, on a real GPU: Triton's workers, and XLA's fusions."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, cli, write
from kiln_run import OTHERS, counts, kiln_run, needs_gpu, processes_that_compiled
from ports import ReservedPort

pytestmark = needs_gpu
JAX_SETTINGS = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}

# The descriptors' block shapes come from each configuration's hook, as in Triton's tutorials.
BESIDE_NCCL = """
import threading, torch, torch.distributed as dist, triton, triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

def set_blocks(given):
    given["a"].block_shape, given["b"].block_shape = [given["TILE"], 64], [64, given["TILE"]]

shapes = [(tile, warps, stages) for tile in (64, 128) for warps in (4, 8) for stages in (2, 3, 4)]
@triton.autotune([triton.Config({"TILE": t}, w, s, pre_hook=set_blocks) for t, w, s in shapes], [])
@triton.jit
def matmul(a, b, c, n, TILE: tl.constexpr):
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for inner in range(0, n, 64):
        total = tl.dot(a.load([row, inner]), b.load([inner, column]), total)
    tl.store(c + (row + tl.arange(0, TILE)[:, None]) * n + column + tl.arange(0, TILE), total)

def reduce_all_along():
    while not done.wait(0.01):
        dist.all_reduce(torch.ones(8, device="cuda"))

dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
done, thread = threading.Event(), threading.Thread(target=reduce_all_along)
thread.start()
a, b = torch.randint(-4, 5, (2, 1024, 1024)).half().cuda()
c = torch.empty(1024, 1024, device="cuda")
described = (TensorDescriptor.from_tensor(each, [16, 16]) for each in (a, b))
matmul[lambda chosen: (1024 // chosen["TILE"],) * 2](*described, c, 1024)
done.set()
thread.join()
dist.destroy_process_group()
print(torch.equal(c.cpu(), a.float().cpu() @ b.float().cpu()))
"""


def test_workers_compile_a_tune_with_descriptors_beside_nccl_and_a_thread(folder):
    pytest.importorskip("torch")
    env = {"TRITON_CACHE_DIR": f"{folder}/triton", "NCCL_SOCKET_IFNAME": "lo"}
    command = [sys.executable, write("job.py", BESIDE_NCCL)]
    printed, said, tally = kiln_run(command, "--trace", "trace.json", env=env, timeout=300)
    assert (printed, said, counts(tally, "triton")) == ("True\n", [], (12, 0, 0))
    assert len(processes_that_compiled("trace.json", "matmul")) > 2


def test_an_edited_jax_program_tunes_only_its_new_fusions():
    pytest.importorskip("jax")

    def run_with(activation, *flags):
        script = f"""import jax, jax.numpy as jnp
x = jnp.ones((256, 256), jnp.bfloat16)
print(jax.jit(lambda x: jax.nn.{activation}(x @ x) @ x[:, :64])(x)[0, 0])"""
        command = [sys.executable, write("job.py", script)]
        printed, _, tally = kiln_run(command, *flags, env=JAX_SETTINGS, timeout=300)
        assert float(printed) == 65536 and not tally.get("differences")
        return counts(tally, "jax", OTHERS)

    first, edited = run_with("relu"), run_with("silu")
    assert first[1] == 0 and edited[1] > 0 and edited[0] < first[0]
    run_with("silu", "--verify")


def test_distributed_jax_ends_also_when_only_one_rank_has_the_tunings(folder):
    pytest.importorskip("jax")

    def run_ranks(*machines):
        port = ReservedPort()
        command = [sys.executable, ROOT / "tests/gpu/distributed_jax_job.py", port.number]

        def run_rank(rank):
            env = JAX_SETTINGS | machines[rank]
            printed, _, tally = kiln_run([*command, rank], env=env, timeout=120)
            assert float(printed) == 256 * 64
            return counts(tally, "jax", OTHERS)

        with ThreadPoolExecutor() as threads:
            return list(threads.map(run_rank, range(2)))

    warm, cold = {}, {"KILN_RUNTIME_DIR": f"{folder}/cold", "KILN_CACHE": f"{folder}/cold.db"}
    assert all(tuned > 0 for tuned, _ in run_ranks(warm, warm))
    (tuned, hits), (tuned_anew, _) = run_ranks(warm, cold)
    cli("daemon", "stop", env=cold)
    assert hits > tuned and tuned_anew > 0
