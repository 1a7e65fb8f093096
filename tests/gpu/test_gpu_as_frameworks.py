"""`kiln run --as` on unchanged frameworks, and on public reports from smaller GPUs."""

import importlib.metadata
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import DATA, ROOT, cli_json, run, write
from kiln_run import as_gpu, kiln_run, needs_hopper

pytestmark = needs_hopper
WORKLOADS = [sys.executable, ROOT / "tests/gpu/workloads.py"]


def python(script):
    return [sys.executable, write("job.py", script)]


def shared_bytes_refused(report):
    assert report["verdict"] == "REFUSED"
    errors = [each["error"] for each in report["refused"]]
    return {(int(error["required"]), int(error["limit"])) for error in errors}


@pytest.mark.parametrize("group", ["eager", "compiled", "tuned", "cupy"])
def test_ordinary_workloads_raise_no_alarm(group):
    torch = pytest.importorskip("torch")
    gpus = ["l40s", "rtx-5090"]
    with ThreadPoolExecutor() as threads:
        plain = threads.submit(run, *WORKLOADS, "plain", group)
        reports = threads.map(lambda gpu: as_gpu(gpu, [*WORKLOADS, gpu, group])[1], gpus)
    plain.result()
    expected = torch.load("plain")
    for gpu, report in zip(gpus, reports, strict=True):
        assert report["verdict"] == "PASSED"
        print(gpu, len(expected), "workloads", report)
        for name, results in torch.load(gpu).items():
            for found, wanted in zip(results, expected[name], strict=True):
                # Another GPU's paths round in other places, which shows in bfloat16's gradients.
                assert (found - wanted).norm() <= 0.05 * wanted.norm(), (gpu, name)


@pytest.mark.parametrize("head_size", [32, 64, 128])
def test_triangle_attention_of_cuequivariance(head_size):
    pytest.importorskip("cuequivariance_ops_torch")
    if importlib.metadata.version("cuequivariance-ops-cu13") != "0.8.1":
        pytest.skip("the report is about cuequivariance-ops 0.8.1")
    command = python(f"""import torch
from cuequivariance_ops_torch import triangle_attention
options = dict(device="cuda", dtype=torch.float16, requires_grad=True)
q, k, v = (torch.randn(1, 4, 2, 256, {head_size}, **options) for _ in range(3))
output = triangle_attention(q, k, v, torch.randn(1, 1, 2, 256, 256, device="cuda"))
print("forward", flush=True)
output.sum().backward()
torch.cuda.synchronize()
""")
    printed, report = as_gpu("rtx-pro-6000", command, status=1 if head_size == 128 else 0)
    print(report)
    assert printed == "forward\n"
    if head_size == 128:
        assert shared_bytes_refused(report) == {(114688, 101376)}
        assert Path(report["refused"][0]["library"]).name == "libcue_ops.so"
        assert report["refused"][0]["kernel"]
        run(*command)


FLEX_ATTENTION = """import torch
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
attention = torch.compile(flex_attention, dynamic=False)
def random(*shape):
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16, requires_grad=True)
"""


@pytest.mark.parametrize(
    ("gpu", "script", "required"),
    [
        pytest.param(
            "gb10",
            "attention(*(random(1, 2, 512, 256) for _ in range(3))).sum().backward()",
            {114688},
            id="pytorch-198224",
        ),
        # The report's own mask is not known, and may account for its further 512 bytes.
        pytest.param(
            "a10g",
            "mask = create_block_mask(lambda b, h, i, j: i >= j, None, None, 2048, 2048)\n"
            "attention(*(random(1, 16, 2048, size) for size in (192, 192, 128)), block_mask=mask)",
            {139264, 139776},
            id="pytorch-180278",
        ),
    ],
)
def test_flex_attention(gpu, script, required):
    if not pytest.importorskip("torch").__version__.startswith("2.11."):
        pytest.skip("a later PyTorch may choose other configurations")
    _, report = as_gpu(gpu, python(FLEX_ATTENTION + script), status=1)
    print(report)
    assert shared_bytes_refused(report) & {(each, 101376) for each in required}


def test_pytorchs_block_sparse_product():
    pytest.importorskip("torch")
    command = python("""import torch
from torch.sparse._triton_ops import bsr_dense_mm
x = torch.randn(512, 512, device="cuda")
bsr_dense_mm(x.to_sparse_bsr(128), x)
""")
    _, report = as_gpu("rtx-4090", command, status=1)
    print(report)
    assert shared_bytes_refused(report) == {(131072, 101376)}
    run(*command)


def test_a_cupy_kernel_that_is_too_large():
    pytest.importorskip("cupy")
    command = python("""import cupy
kernel = cupy.RawKernel('extern "C" __global__ void fill(int* p) { *p = 1; }', "fill")
kernel.max_dynamic_shared_size_bytes = 150000
kernel((1,), (32,), (cupy.zeros(1, "int32"),), shared_mem=150000)
""")
    _, report = as_gpu("l40s", command, status=1)
    assert shared_bytes_refused(report) == {(150000, 101376)}
    assert report["refused"][0]["kernel"] == "fill"
    run(*command)


def test_an_instruction_that_the_real_gpu_lacks_is_not_judged():
    pytest.importorskip("triton")
    command = python("""import torch, triton, triton.language as tl
@triton.jit
def square(x):
    places = x + tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128)[None, :]
    tl.store(places, tl.dot(tl.load(places), tl.load(places)))
square[(1,)](torch.ones(128, 128, device="cuda", dtype=torch.float16))
""")
    _, report = as_gpu("b200", command, status=1)
    assert (report["verdict"], report["refused"]) == ("NOT_JUDGED", [])
    assert "tcgen05" in str(report["not_judged"])


def test_jax_is_told_that_it_is_not_covered():
    pytest.importorskip("jax")
    script = "import jax.numpy as jnp; print(jnp.sort(jnp.ones((64, 64)) @ jnp.ones(64)).sum())"
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    printed, report = as_gpu("l40s", python(script), status=3, env=env)
    assert printed == "4096.0\n" and "JAX" in [each["library"] for each in report["not_judged"]]


def test_nothing_reaches_a_cache(folder):
    pytest.importorskip("torch")
    caches = {"TRITON_CACHE_DIR": f"{folder}/triton", "TORCHINDUCTOR_CACHE_DIR": f"{folder}/graphs"}
    env = {**caches, "HOME": f"{folder}/home", "TRITON_CACHE_AUTOTUNING": "1"}
    as_gpu("l40s", [*WORKLOADS, "results", "tuned"], env=env)
    assert not any(map(os.path.exists, caches.values()))
    assert not [path for path in Path("home").rglob("*") if path.is_file()]
    assert cli_json("cache", "list")["entries"] == []
    _, _, tally = kiln_run([*WORKLOADS, "results", "tuned"], env=env)
    assert tally["hits"] == 0 and tally["compiles"] > 0


def test_blackwells_shorter_instructions_give_the_same_numbers():
    pytest.importorskip("cupy")
    command = python(f"""import cupy, pathlib
source = pathlib.Path("{DATA}/blackwell_instructions.cu").read_text()
numbers = cupy.arange(16, dtype="float32")
cupy.RawKernel(source, "blackwell")((1,), (1,), (numbers,))
cupy.RawKernel(source, "mixed")((1,), (1,), (numbers,))
print(*numbers.astype(int).get())
""")
    assert as_gpu("rtx-5090", command)[0] == "-1 9 2 3 4 5 6 7 5 7 -1 1 14 0 12 13\n"
