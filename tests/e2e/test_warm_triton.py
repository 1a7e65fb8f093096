"""`kiln warm RECORDING --target` carries Triton's kernels to other GPUs."""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest
from harness import cli, run, write
from kiln_run import counts, framework, kiln_run

pytestmark = pytest.mark.usefixtures("fake_gpus")
TRUST = {"KILN_TRUST_CALLER_ENTRIES": "1"}

JOB = """
import enum, fractions, hashlib, os, re, sys, types, triton, triton.language as tl
sys.path.append({tests!r})
from triton_tuner_job import Gpu, Tensor

class Mode(enum.IntEnum):
    PLAIN = 0
    DOUBLE = 1

@triton.jit
def product(a, b, c, TILE: tl.constexpr, DEPTH: tl.constexpr, MODE: tl.constexpr):
    rows, inner = tl.arange(0, TILE), tl.arange(0, DEPTH)
    total = tl.zeros((TILE, TILE), tl.float32)
    for step in range(8):
        left = tl.load(a + step * DEPTH + rows[:, None] * 1024 + inner[None, :])
        total = tl.dot(left, tl.load(b + step * 64 + inner[:, None] * 1024 + rows[None, :]), total)
    if MODE == 1:
        total *= 2
    tl.store(c + rows[:, None] * TILE + rows[None, :], total)

@triton.jit
def fill(out, FRACTION: tl.constexpr):
    tl.store(out, FRACTION.numerator)

limits = types.SimpleNamespace(min=-448.0)

@triton.jit
def narrow(out, MIN: tl.constexpr = limits.min):
    tl.store(out, tl.clamp(tl.load(out), MIN, 448.0).to(tl.float8e4nv).to(tl.float16))

@triton.jit
def wait(out):
    tl.extra.cuda.gdc_wait()

class Half(Tensor):
    dtype = "float16"

target = triton.backends.compiler.GPUTarget("cuda", int(sys.argv[1]), 32)
triton.runtime.driver.set_active(Gpu(target))
halves = [Half(0)] * 3
compiles = {{
    "small": lambda: product.run(*halves, 32, 32, Mode.DOUBLE, grid=None, warmup=True),
    "large": lambda: product.run(*halves, 64, 256, 0, grid=None, warmup=True, num_stages=3),
    "opaque": lambda: fill.run(Half(0), fractions.Fraction(3), grid=None, warmup=True),
    "hopper": lambda: wait.run(Half(0), grid=None, warmup=True),
    "fp8": lambda: narrow.run(Half(0), grid=None, warmup=True),
}}
for name in sys.argv[2:]:
    print(hashlib.sha256(re.sub(rb"tmp\\w{{8}}\\.ptx", b"", compiles[name]().kernel)).hexdigest())
"""


def environment(release="triton-current", **variables):
    """Triton gets an empty cache, and `python3` is the tests' own."""
    variables["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    return framework(release) | {"TRITON_CACHE_DIR": tempfile.mkdtemp(dir=".")} | variables


def job(sm, *kernels):
    if not Path("job.py").exists():
        write("job.py", JOB.format(tests=str(Path(__file__).parent.parent)))
    return [sys.executable, Path("job.py").absolute(), sm, *kernels]


def record(*kernels, **settings):
    kiln_run(job(90, *kernels), "--record", "recording", env=environment(**settings))
    cli("cache", "prune", "--tool", "triton")


def warm(targets, *flags, status=0, **settings):
    command = ["warm", "recording", "--target", targets, *flags]
    return cli(*command, env=TRUST | environment(**settings), status=status)


@pytest.mark.parametrize("release", ["triton-current", "triton-3.2"])
def test_a_kernel_recorded_on_one_gpu_hits_on_others_with_a_plain_compiles_bytes(release):
    # The variable is the program's, and `kiln warm` is not given it.
    settings = {"release": release, "TRITON_DEFAULT_FP_FUSION": "0"}
    record("small", **settings)
    report = json.loads(warm("a100,sm_80,rtx-4090", "--json", release=release).stdout)
    assert (report["compiled"], report["cached"]) == (2, 0)
    for sm in (80, 89):
        printed, _, tally = kiln_run(job(sm, "small"), env=environment(**settings))
        assert counts(tally, "triton") == (0, 1, 0)
        assert printed == run(*job(sm, "small"), env=environment(**settings)).stdout


def test_what_would_not_run_there_is_named_and_fails_nothing():
    record("small", "large", "opaque", "fp8")
    lines = warm("sm_80,sm_89").stdout.splitlines()
    assert lines[:3] == [
        "These would not fit. The program may or may not choose them on that GPU:",
        "  product on sm_89: SHARED_MEMORY_EXCEEDED (131,072 > 101,376)",
        "    TILE=64, DEPTH=256, MODE=0, num_warps=4, num_stages=3",
    ]
    assert lines[4].startswith("  narrow on sm_80: type fp8e4nv not supported")
    assert lines[7] == "  fill on sm_80, sm_89: an object of the class Fraction"
    assert [line.split() for line in lines[-3:-1]] == [
        ["sm_80", "2", "0", "1", "1"],
        ["sm_89", "2", "1", "0", "1"],
    ]
    report = json.loads(warm("sm_89", "--json").stdout)
    assert (report["compiled"], report["cached"]) == (0, 3)
    assert sorted(each["outcome"] for each in report["replays"]) == [
        *("DOES_NOT_FIT", "FITS", "FITS", "INCOMPLETE_RECIPE"),
    ]


def test_triton_may_be_installed_in_another_place_than_the_programs():
    record("small")
    installed = Path(framework("triton-current")["PYTHONPATH"].split(":")[0])
    Path("elsewhere").symlink_to(installed)
    warm("sm_80", PYTHONPATH=str(Path("elsewhere").absolute()))
    kiln_run(job(80, "small"), "--require-hit=triton", env=environment())


def test_a_python_that_cannot_follow_the_recording_is_an_error_that_says_why():
    record("small")
    assert "the recording needs triton 3." in warm("sm_80", status=1, PYTHONPATH="").stderr
    assert "that the 3.2.0 of" in warm("sm_80", status=1, release="triton-3.2").stderr


def test_no_recorded_code_runs_unless_the_user_trusts_it_and_asks_for_compiles():
    record("small")
    untrusted = warm("sm_80", status=1, KILN_TRUST_CALLER_ENTRIES="").stderr
    assert "set KILN_TRUST_CALLER_ENTRIES=1" in untrusted
    for said in (untrusted, warm("sm_80", "--cache-only", status=1).stderr):
        assert "running the recording's" not in said


def test_a_gpu_for_which_nothing_compiles_is_an_error_with_ptxass_cause():
    record("hopper")
    done = warm("sm_89", status=1)
    assert "wait on sm_89: ptxas: " in done.stdout and "requires .target sm_90" in done.stdout
    assert "no recorded kernel could be compiled for sm_89" in done.stderr


def test_a_ptxas_that_the_program_named_for_any_gpu_must_be_named_again():
    older = (
        f"{framework('triton-3.2')['PYTHONPATH'].split(':')[0]}/triton/backends/nvidia/bin/ptxas"
    )
    record("small", TRITON_PTXAS_PATH=older)
    assert "TRITON_PTXAS_PATH must name the same ptxas" in warm("sm_80", status=1).stderr


def test_kernels_that_tritons_own_cache_keeps_from_a_recording_are_warned_of():
    variables = environment()
    assert kiln_run(job(90, "small"), "--record", "first", env=variables)[1] == []
    advice, outcome = kiln_run(job(90, "small"), "--record", "second", env=variables)[1]
    assert "set TRITON_CACHE_DIR to an empty folder" in advice
    assert outcome == "kiln: no compile was recorded"
