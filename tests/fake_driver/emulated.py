"""Runs programs under `kiln run --as`, on a fake H100 PCIe."""

import sys

import pytest
from harness import DATA, ROOT, run, write
from kiln_run import as_gpu
from nvcc_run import nvcc_path

KERNELS = DATA / "other_gpus.cu"


@pytest.fixture(autouse=True)
def driver_log(fake_gpus, monkeypatch):
    monkeypatch.setenv("FAKE_CUDA_GPUS", "90:114")
    return fake_gpus


def fatbin(path, *codes):
    """Each code is as in "sm_89" or "compute_89"."""
    flags = [f"-gencode=arch=compute_{code.split('_')[1]},code={code}" for code in codes]
    run(nvcc_path(), "-fatbin", *flags, KERNELS, "-o", path)
    return path


def program(script, before=""):
    start = f"import sys; sys.path.insert(0, '{ROOT}/tests/fake_driver')"
    text = f"{before}\n{start}\nfrom driver_calls import *\n{script}"
    return [sys.executable, write("job.py", text)]


def play(gpu, script, before="", **settings):
    """Returns the words that the script printed, and the report."""
    printed, report = as_gpu(gpu, program(script, before), **settings)
    return printed.split(), report


def refusals(report):
    return [
        (each["kernel"], error["code"], int(error.get("required", 0)), int(error.get("limit", 0)))
        for each in report["refused"]
        for error in [each["error"]]
    ]


def gaps(report):
    return [each["reason"] for each in report["not_judged"] if each["prevents_pass"]]
