"""`kiln run` with ranks that really use the GPU, and with the real driver's cache."""

import sys
from pathlib import Path

import pytest
from harness import ROOT, in_parallel
from kiln_run import counts, kiln_run, needs_gpu

pytestmark = needs_gpu


def stack(job, folder, *flags):
    pytest.importorskip("torch")
    names = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUDA_CACHE_PATH")
    caches = {name: f"{folder}/{name}" for name in names}
    command = [sys.executable, ROOT / "tests/data/stack.py", job]
    printed, said, tally = kiln_run(command, *flags, env=caches, timeout=300)
    assert [line for line in said if "could not be compared" not in line] == []
    return printed.split()[1], tally


def test_four_cold_triton_ranks_build_each_kernel_once():
    ranks = in_parallel(4, lambda rank: stack("triton", Path(str(rank)).absolute()))
    kernels = {path.parent.name for path in Path().glob("*/TRITON_CACHE_DIR/*/*.cubin")}
    assert sum(counts(tally, "triton")[0] for _, tally in ranks) == len(kernels) > 10
    assert len({checksum for checksum, _ in ranks}) == 1


def test_cudnn_is_served_through_the_drivers_cache():
    checksum, cold = stack("cudnn", Path("a").absolute())
    again, warm = stack("cudnn", Path("b").absolute(), "--require-hit=all")
    assert again == checksum and counts(warm, "driver")[1] == counts(cold, "driver")[0] > 0


@pytest.mark.parametrize(
    ("job", "tool"),
    [("triton", "triton"), ("inductor", "inductor"), ("jax", "jax"), ("cudnn", "driver")],
)
def test_verify_finds_no_difference_in_an_honest_cache(job, tool):
    pytest.importorskip("jax" if job == "jax" else "torch")
    stack(job, Path("a").absolute())
    _, checked = stack(job, Path("b").absolute(), "--verify")
    assert checked["differences"] == 0
    assert sum(counts(checked, tool, ("verified", "not_compared"))) > 0


def test_a_torchrun_job_ends_also_when_only_one_rank_hits():
    pytest.importorskip("torch")
    command = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
    command += ["--nproc-per-node=2", ROOT / "tests/gpu/distributed_job.py"]
    _, said, cold = kiln_run(command, timeout=300)
    assert said == [] and counts(cold, "inductor")[0] >= 2
    _, said, mixed = kiln_run([*command, "0.25"], timeout=300)
    compiles, hits, _ = counts(mixed, "inductor")
    assert said == [] and compiles > 0 and hits > 0
