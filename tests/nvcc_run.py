"""What the tests of nvcc under `kiln run` share."""

import re
from pathlib import Path

import pytest
from harness import GUEST_ENV, RELEASE, run
from kiln_run import counts, kiln_run

COMPILED, HIT, FELL_BACK, IGNORED = (1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 0)
KERNEL = 'extern "C" __global__ void k(int* p) { *p = VALUE; }\n'


def nvcc_path():
    found = sorted(RELEASE.folder.glob("nvidia/*/bin/nvcc"))
    if not found:
        pytest.skip("the wheels of this release have no nvcc")
    return found[0]


def nvcc(*arguments, flags=(), **settings):
    """Returns the counts, and Kiln's lines if there are any."""
    _, said, tally = kiln_run([nvcc_path(), *arguments], *flags, **settings)
    return (counts(tally, "nvcc"), *said) if said else counts(tally, "nvcc")


def everything(prefix, arguments, files, **settings):
    """What a run printed and wrote, less what a hit may differ in."""
    env = {**GUEST_ENV, **settings.pop("env", {})} if prefix else settings.pop("env", {})
    result = run(*prefix, nvcc_path(), *arguments, env=env, **settings)
    varying = rb"tmpxft_\w{8}|_GLOBAL__N__\w{8}|_INTERNAL_\w{8}"
    folder = Path(settings.get("cwd", ""))
    written = [re.sub(varying, b"", (folder / name).read_bytes()) for name in files]
    for name in files:
        (folder / name).unlink()
    return result.stdout, result.stderr, written


def value_in(ptx):
    return int(re.search(r"mov\.[ub]32\s+%r\d+, (\d+);", Path(ptx).read_text())[1])
