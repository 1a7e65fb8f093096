"""TileLang has no tool of its own. It is served through nvcc, NVRTC and the host's compiler."""

import json
from pathlib import Path

import pytest
from harness import Release, run, write
from kiln_run import counts, library
from libraries.edited_folders import (
    JOBS,
    causes,
    edit_and_rerun,
    run_plain,
    run_served,
    with_variables,
)

KERNEL = """import hashlib, os, pathlib, subprocess
import tilelang, tilelang.language as T
from settings import *

@T.prim_func
def work(x: T.Tensor((SIZE,), "float32")):
    with T.Kernel(1, threads=32):
        T.import_source('#include "own.h"')
        for i in T.Parallel(SIZE):
            x[i] = T.call_extern("float32", "own", x[i]) / x[0] + {number}

def compile():
    flags = ["-I" + os.path.abspath("include"), *FLAGS]
    configs = {{"tl.device_compile_flags": flags, **CONFIGS}}
    tilelang.compile(work, target={{"kind": "cuda", "arch": GPU}}, pass_configs=configs)
    (cubin,) = pathlib.Path(tilelang.env.TILELANG_CACHE_DIR).rglob("*.cubin")
    # The rest of a cubin holds the temporary folder of its source.
    code = subprocess.check_output(["readelf", "-x", ".text.work_kernel", cubin])
    return hashlib.sha256(code).hexdigest()
"""
MAIN = """import os
os.environ["TILELANG_CACHE_DIR"] = CACHE
from kernel import compile
result = compile()
"""


def settings(**changed):
    values = {"SIZE": 32, "GPU": "sm_80", "FLAGS": [], "CONFIGS": {}, **changed}
    return {"settings.py": "".join(f"{name} = {value!r}\n" for name, value in values.items())}


def own_header(factor):
    default = f"#ifndef FACTOR\n#define FACTOR {factor}\n#endif\n"
    return {
        "include/own.h": default + "__device__ inline float own(float x) { return x * FACTOR; }"
    }


def program(number=1):
    kernel = KERNEL.format(number=number)
    return {"main.py": MAIN, "kernel.py": kernel, **own_header(3), **settings()}


def write_program(**changed):
    for name, text in {**program(), **settings(**changed)}.items():
        write(name, text)
    return write("job.py", "import kernel\nprint(kernel.compile())")


@pytest.fixture
def tilelang():
    return library("tilelang")


def test_the_job_hits_with_an_empty_home(tilelang):
    job = JOBS / "tilelang_gemm.py"
    cold, _ = run_served(tilelang, job)
    warm, report = run_served(tilelang, job, flags=["--require-hit"])
    assert counts(report, "nvcc") == counts(report, "cxx") == (0, 1, 0)
    assert json.loads(warm)["digest"] == json.loads(cold)["digest"]


def test_a_new_release_of_nvcc_in_the_same_place_is_a_miss(tilelang):
    job, toolkit = write_program(), Path("toolkit").absolute()
    tilelang |= {"CUDA_HOME": str(toolkit), "PATH": f"{toolkit}/bin:{tilelang['PATH']}"}
    for release in ("13.0", "current"):
        run("ln", "-sfn", Release(release).folder / "nvidia/cu13", toolkit)
        _, report = run_served(tilelang, job, flags=["--tools", "nvcc"])
        assert counts(report, "nvcc") == (1, 0, 0)
    assert causes(report) == [("compiler_changed", "nvcc")]


def test_its_nvrtc_compiler_hits_and_gives_the_plain_code(tilelang):
    job = write_program(CONFIGS={"tl.cuda_compiler": "nvrtc"})
    run_served(tilelang, job)
    warm, report = run_served(tilelang, job, flags=["--require-hit=nvrtc"])
    assert (counts(report, "nvrtc"), counts(report, "nvcc")) == ((0, 1, 0), (0, 0, 0))
    assert warm == run_plain(tilelang, job)


def defining_factor(chance):
    return f"-DFACTOR={chance.randint(4, 99)}"


EDITS = {
    "the kernel": lambda chance: ({}, {"kernel.py": KERNEL.format(number=-chance.randint(1, 99))}),
    "a header": lambda chance: ({}, own_header(chance.randint(4, 99))),
    "a flag": lambda chance: ({}, settings(FLAGS=[defining_factor(chance)])),
    "a variable": lambda chance: ({}, with_variables(NVCC_APPEND_FLAGS=defining_factor(chance))),
    "a pass's option": lambda chance: ({}, settings(CONFIGS={"tl.enable_fast_math": True})),
    "the GPU": lambda chance: ({}, settings(GPU=chance.choice(["sm_90a", "sm_120"]))),
}


def test_an_edit_gives_what_plain_tilelang_gives(tilelang):
    def make_program(chance):
        return program(chance.randint(1, 10**6))

    assert not list(edit_and_rerun(tilelang, "tilelang", "nvcc", make_program, EDITS))
