"""against.py OTHER_BUILD: hits under `kiln run`, beside the same hits under another build.

Needs kiln and nvcc on PATH, and NVIDIA's, Triton's and JAX's wheels on PYTHONPATH. Prints a line of
JSON for each ratio.
"""

import ctypes
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from machine import Machine, report

SOURCE = 'extern "C" __global__ void k(float* x) { x[threadIdx.x] *= 3; }\n'


def nvrtc_hits():
    from direct_nvrtc import Program

    library = ctypes.CDLL(str(next(Path(shutil.which("nvcc")).parents[1].glob("lib/libnvrtc.so*"))))
    return 300, lambda _: Program(library, SOURCE).compile(["-arch=sm_90"])


def nvcc_hits():
    return 30, lambda _: subprocess.run(["nvcc", "-cubin", "k.cu"], check=True)


def triton_hits():
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget

    @triton.jit
    def fill(x, N: tl.constexpr):
        tl.store(x + tl.arange(0, 128), N)

    def compile(number):
        source = triton.compiler.ASTSource(fill, {"x": "*i32", "N": "constexpr"}, {"N": number})
        triton.compile(source, GPUTarget("cuda", 90, 32))

    return 30, compile


def jax_hits():
    import jax
    import numpy

    return 30, lambda number: jax.jit(lambda x: x * number)(numpy.ones(3))


# The job, the flags and the rounds. A machine's speed drifts, so the sides take many short turns.
WORK = {
    "an NVRTC hit": (nvrtc_hits, [], 80),
    "an NVRTC hit, with --summary": (nvrtc_hits, ["--summary"], 80),
    "an nvcc hit": (nvcc_hits, [], 12),
    "a Triton hit": (triton_hits, [], 12),
    "a JAX hit": (jax_hits, [], 24),
}
WHOLE_RUN = "a whole kiln run of one nvcc hit"


def seconds_of(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(programs, machines):
    def run(side, *words):
        env = machines[side].env | {"TRITON_CACHE_DIR": tempfile.mkdtemp(dir=".")}
        command = [programs[side], "run", *words]
        return subprocess.run(command, env=env, check=True, capture_output=True).stdout

    def take_turns(name, rounds, measure):
        samples = [], []
        # The first round fills the caches.
        for number in range(rounds + 1):
            for side in (0, 1)[:: -1 if number % 2 else 1]:
                samples[side].extend(measure(side)[: None if number else 0])
        report(name, "the other build", 1.1, *samples, at_most=True)

    def job(name, flags, side):
        return json.loads(run(side, *flags, "--", sys.executable, __file__, "--", name))[1:]

    for name, (_, flags, rounds) in WORK.items():
        take_turns(name, rounds, functools.partial(job, name, flags))
    whole_run = ["--", "nvcc", "-cubin", "k.cu"]
    take_turns(WHOLE_RUN, 150, lambda side: [seconds_of(lambda: run(side, *whole_run))])


if sys.argv[1] == "--":
    count, work = WORK[sys.argv[2]][0]()
    print([seconds_of(functools.partial(work, number)) for number in range(count)])
else:
    programs = [shutil.which("kiln"), str(Path(sys.argv[1], "bin/kiln").resolve())]
    with Machine() as ours, Machine() as theirs:
        os.chdir(ours.folder.name)
        Path("k.cu").write_text(SOURCE)
        try:
            compare(programs, [ours, theirs])
        finally:
            subprocess.run([programs[1], "daemon", "stop"], env=theirs.env, capture_output=True)
