"""`kiln run --as` on an unchanged CUDA program with a static runtime. The real GPU is a Hopper."""

import shutil
import sys
from pathlib import Path

import pytest
from harness import ROOT, run
from kiln_run import as_gpu, needs_hopper

pytestmark = needs_hopper
NVCC = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
SOURCE = ROOT / "tests/gpu/other_gpu.cu"


def nvcc(output, *flags):
    return [NVCC, "-std=c++20", "--threads=0", *flags, SOURCE, "-o", output]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("other-gpu") / "program"
    run(*nvcc(path, *(f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in ("89", "90a", "120"))))
    return path


def test_the_runtime_shows_the_named_gpu(program):
    printed, _ = as_gpu("rtx-5090", [program, "describe"], status=3)
    assert printed.startswith("NVIDIA GeForce RTX 5090 12.0 101376 1536\n")


def test_nvml_shows_the_named_gpu():
    pytest.importorskip("pynvml")
    script = """from pynvml import *
nvmlInit()
gpu = nvmlDeviceGetHandleByIndex(0)
print(nvmlDeviceGetName(gpu), nvmlDeviceGetCudaComputeCapability(gpu))
"""
    assert as_gpu("l40s", [sys.executable, "-c", script], status=3)[0] == "NVIDIA L40S (8, 9)\n"


@pytest.mark.parametrize(
    ("gpu", "case", "error", "code", "numbers"),
    [
        ("l40s", "shared 100353", "InvalidValue", "SHARED_MEMORY_EXCEEDED", (101377, 101376)),
        ("l40s", "whole-limit", "InvalidValue", "SHARED_MEMORY_EXCEEDED", (102400, 101376)),
        ("l40s", "staged", "InvalidValue", "SHARED_MEMORY_EXCEEDED", (122768, 101376)),
        ("rtx-5090", "wgmma", "LaunchFailure", "ARCH_GUARD_STUB", None),
        ("rtx-5090", "captured-wgmma", "LaunchFailure", "ARCH_GUARD_STUB", None),
        ("a100", "shared 4", "NoKernelImageForDevice", "NO_KERNEL_IMAGE", None),
        ("l40s", "cluster 2", "InvalidClusterSize", "INVALID_CLUSTER", (2, 1)),
        ("rtx-5090", "cluster 16", "InvalidClusterSize", "INVALID_CLUSTER", (16, 8)),
        ("l40s", "graph-cluster", "InvalidClusterSize", "INVALID_CLUSTER", (2, 1)),
        ("l4", "cooperative 400", "CooperativeLaunchTooLarge", "COOPERATIVE_GRID", (400, 174)),
        ("l4", "graph-cooperative", "CooperativeLaunchTooLarge", "COOPERATIVE_GRID", (500, 174)),
    ],
)
def test_what_the_named_gpu_would_refuse(program, gpu, case, error, code, numbers):
    command = [program, *case.split()]
    assert run(*command).stdout.startswith("cudaSuccess")
    printed, report = as_gpu(gpu, command, status=1)
    (refusal,) = report["refused"]
    found = refusal["error"]
    assert (printed, report["verdict"]) == (f"cudaError{error} 0\n", "REFUSED")
    assert found["code"].startswith(code) and refusal["kernel"].startswith("demo::")
    assert Path(refusal["library"]).name == "program"
    assert numbers is None or (int(found["required"]), int(found["limit"])) == numbers


@pytest.mark.parametrize("gpu", ["l4", "rtx-5090"])
@pytest.mark.parametrize("case", ["shared 100352", "cooperative", "graph-plain", "sort"])
def test_what_the_named_gpu_would_run(program, gpu, case):
    printed, report = as_gpu(gpu, [program, *case.split()])
    assert (printed, report["verdict"], report["refused"]) == ("cudaSuccess 1\n", "PASSED", [])
    if case.startswith("shared"):
        assert [(each["used"], each["limit"]) for each in report["near_limit"]] == [(101376,) * 2]


def test_a_kernel_that_would_do_nothing_fails_a_program_that_succeeds(program):
    printed, report = as_gpu("l40s", [program, "hopper-only"], status=1)
    assert printed == "cudaSuccess 1\n"
    assert "does nothing" in report["refused"][0]["error"]["message"]


def test_nvcc_compiles_for_the_named_gpu_and_that_code_runs():
    cases = "&& ./program architecture && ./program sort"
    script = f"{' '.join(map(str, nvcc('program', '-arch=native')))} {cases}"
    printed, report = as_gpu("rtx-5090", ["sh", "-c", script])
    assert (printed, report["verdict"]) == ("cudaSuccess 1200\ncudaSuccess 1\n", "PASSED")
    assert run("./program", "architecture").stdout == "cudaSuccess 900\n"


@pytest.mark.parametrize(("code", "ran"), [("sm_120", 1200), ("compute_75", 750)])
def test_a_program_that_has_only_ptx_for_the_real_gpu(code, ran):
    run(*nvcc("program", f"-arch={code}"))
    printed, report = as_gpu("rtx-5090", ["./program", "architecture"])
    assert (printed, report["verdict"]) == (f"cudaSuccess {ran}\n", "PASSED")
    _, report = as_gpu("rtx-5090", ["./program", "staged"], status=1)
    assert report["refused"][0]["error"]["required"] == "122768"


def test_a_program_that_the_real_gpu_cannot_run_is_not_judged():
    run(*nvcc("program", "-gencode=arch=compute_120,code=sm_120"))
    _, report = as_gpu("rtx-5090", ["./program", "architecture"], status=1)
    assert (report["verdict"], report["refused"]) == ("NOT_JUDGED", [])
