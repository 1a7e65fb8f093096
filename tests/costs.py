"""Measures what a command costs."""

import sys
from typing import NamedTuple

import pytest
from harness import SANITIZER, run

measures_memory = pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer keeps freed memory")

# A child's peak starts from its parent's peak, so the parent must be small.
_MEASURE = """
import os, subprocess, sys, time
start = time.monotonic()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
peak = os.wait4(child.pid, 0)[2].ru_maxrss
print(time.monotonic() - start, peak * 1024 / 1e6)
"""


class Cost(NamedTuple):
    seconds: float
    peak_megabytes: float
    stderr: str


def cost_of(*command):
    result = run(sys.executable, "-c", _MEASURE, *command)
    return Cost(*map(float, result.stdout.split()), result.stderr)
