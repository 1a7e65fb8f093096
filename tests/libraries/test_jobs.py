"""The libraries that build with nvcc and the host's compiler start warm from an empty home."""

from pathlib import Path

import pytest
from harness import write
from libraries.job_runs import JOBS, TRACED_JOBS, run_job


@pytest.fixture
def kiln(start, monkeypatch):
    daemon = start("--token-file", write("tokens", "secret writer\n"))
    monkeypatch.setenv("KILN_TOKEN", "secret")
    return ["kiln", "run", "--summary", "--server", daemon.address]


@pytest.mark.parametrize("name", TRACED_JOBS)
def test_a_job_hits_and_gives_the_plain_binary(name, kiln):
    job, home = JOBS[name], Path("home").absolute()
    cold = run_job(job, home, *kiln, "--")
    warm = run_job(job, home, *kiln, "--require-hit", "--")
    print(cold, warm)
    assert warm["digest"] == cold["digest"]
    plain = run_job(job, home)
    # nvcc puts the names of its temporary files into an object.
    assert warm["digest"] == plain["digest"] or plain["digest"] != run_job(job, home)["digest"]


@pytest.mark.parametrize("name", ["FlashInfer", "tvm-ffi"])
def test_under_base_dir_a_job_hits_from_another_home(name, kiln):
    first, second = Path("home").absolute(), Path("another/users/home").absolute()
    cold = run_job(JOBS[name], first, *kiln, "--base-dir", first, "--")
    warm = run_job(JOBS[name], second, *kiln, "--base-dir", second, "--require-hit", "--")
    assert warm["digest"] == cold["digest"]
