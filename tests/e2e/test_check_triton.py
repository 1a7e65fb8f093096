"""`kiln check` on Triton's kernels and their cache."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from gpu_binaries import check, image, kernels_in, zipped
from harness import cli, run, write
from kiln_run import framework

PRODUCT = """import triton, triton.language as tl
from triton.backends.compiler import GPUTarget
@triton.jit
def product(a):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    tl.store(a + at, tl.dot(tl.load(a + at), tl.load(a + at + 1024)))
source = triton.compiler.ASTSource(product, {"a": "*fp32"})
options = {"num_warps": 2, "num_stages": 5}
print(triton.compile(source, target=GPUTarget("cuda", 80, 32), options=options).metadata.shared)
"""


def fill_cache(triton="triton-current"):
    """Returns the shared memory of the one kernel, which is for sm_80."""
    env = {**framework(triton), "TRITON_CACHE_DIR": "cache"}
    return int(run(sys.executable, write("job.py", PRODUCT), env=env).stdout)


def test_tritons_metadata_gives_the_launch(daemon):
    def verdict(target, device, status, **metadata):
        shutil.copy(image(daemon, target), "fill.cubin")
        write("fill.json", json.dumps({"shared": 0, "num_warps": 8, **metadata}))
        return check("fill.cubin", "--device", device, status=status)["verdicts"][0]

    error = verdict("sm_80", "l40s", 1, shared=147456)["error"]
    assert (error["code"], error["required"]) == ("SHARED_MEMORY_EXCEEDED", "147456")
    assert verdict("sm_80", "a100", 0)["occupancy"]["blocks_per_sm"] == 8
    assert verdict("sm_80", "a100", 1, num_warps=64)["error"]["code"] == "INVALID_BLOCK"
    assert verdict("sm_80", "a100", 1, cluster_dims=[2, 1, 1])["error"]["code"] == "INVALID_CLUSTER"
    assert (
        verdict("sm_100a", "b200", 1, tmem_size=1024)["error"]["code"] == "TENSOR_MEMORY_EXCEEDED"
    )


@pytest.mark.parametrize("triton", ["triton-3.2", "triton-current"])
def test_a_cache_folder_of_real_triton(triton):
    shared = fill_cache(triton)
    own, other = (each["verdicts"][0] for each in kernels_in(check("cache", "--device", "a100,l4")))
    assert own["dynamic_shared_bytes"] == other["dynamic_shared_bytes"] == shared > 0
    assert (own["status"], other["status"]) == ("ACCEPTED", "NOT_CHECKED")


@pytest.mark.parametrize("triton", ["triton-3.2", "triton-current"])
def test_a_refused_kernel_is_named_by_its_config(triton):
    fill_cache(triton)
    launch = ["--device", "a100", "--smem", "200K"]
    printed = cli("check", "cache", *launch, "--markdown", "r.md", status=1)
    name = "product (2 warps, 5 stages, dot 32x32xf32 by 32x32xf32)"
    assert f"  {name}: SHARED_MEMORY_EXCEEDED: 1 kernel on A100" in printed.stdout
    assert f"{name} needs 204,800 B" in printed.stderr and name in Path("r.md").read_text()


def test_a_cache_says_nothing_of_another_architecture_but_a_shipped_cubin_does():
    fill_cache()
    files = {str(path): path.read_bytes() for path in Path("cache").glob("*/*")}
    for cache in ("cache", write("cache.zip", zipped(files))):
        (kernel,) = kernels_in(check(cache, "--device", "h100"))
        assert kernel["status"] == "COMPILED_AT_RUN_TIME" and "error" not in kernel
    printed = cli("check", "cache", "--device", "h100")
    assert printed.stdout.splitlines()[-1].startswith("H100 SXM (sm_90): not checked;")
    assert "kiln run --as GPU" in printed.stderr

    next(Path("cache").glob("*/__grp__*")).unlink()
    assert kernels_in(check("cache", "--device", "h100", status=1))[0]["status"] == "NO_IMAGE"


def test_metadata_that_triton_could_not_load_fails():
    fill_cache()
    (metadata,) = Path("cache").glob("*/product.json")
    for text in ("", " \n", "{}", "null", '{"num_warps": 4}', '{"shared": 0, "num'):
        metadata.write_text(text)
        assert "JSON" in check("cache", status=1)["error"]["message"], text


def test_another_programs_json_beside_a_cubin_is_passed_over_unless_it_is_empty(daemon):
    shutil.copy(image(daemon, "sm_80"), "fill.cubin")
    for text, status in (('{"author": "me"}', 0), ("", 1), ("{}", 1)):
        write("fill.json", text)
        check("fill.cubin", status=status)
