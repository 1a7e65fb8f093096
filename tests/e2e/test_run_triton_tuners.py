"""The tuners of Triton's libraries under `kiln run`. Each run has an empty cache folder."""

import json
import sys
import tempfile

import pytest
from harness import ROOT
from kiln_run import framework, kiln_run

pytestmark = pytest.mark.usefixtures("fake_gpus")
ALL = [1, 2, 4, 8]


def tune(*steps, flags=(), **variables):
    """Gives the result of each step of triton_tuner_job.py."""
    command = [sys.executable, ROOT / "tests/triton_tuner_job.py", *map(json.dumps, steps)]
    variables |= {**framework("triton-newest"), "TRITON_CACHE_DIR": tempfile.mkdtemp(dir=".")}
    printed, said, _ = kiln_run(command, *flags, env=variables)
    assert said == []
    return json.loads(printed)


def each(field, results):
    return [result[field] for result in results]


def test_a_librarys_own_code_runs_and_its_calls_of_do_bench_are_served():
    calls = {"wrapper": 4, "partial": 0, "best of two": 4, "own run": 0, "own bench": 4}
    # The first three differ only in how they call do_bench, so they must not share timings.
    steps = [{"kind": kind, "n": n} for kind, n in zip(calls, [2, 2, 2, 3, 5], strict=True)]
    cold, warm = tune(*steps), tune(*steps, flags=["--require-hit"])
    assert each("timed", cold) == [ALL] * 5
    assert each("timed", warm) == [[]] * 5
    assert each("chosen", cold) == each("chosen", warm) == [8] * 5
    assert each("calls", cold) == each("calls", warm) == list(calls.values())
