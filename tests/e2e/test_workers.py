"""What workers cost when they are idle, and together."""

import time
from pathlib import Path

import pytest
from harness import (
    RELEASE,
    SANITIZER,
    Release,
    children_of,
    code_of,
    in_parallel,
    numbered,
    request,
    value_of,
    wait_until,
)

pytestmark = pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer's own memory would count")
CUB = "#include <cub/block/block_reduce.cuh>\n"


def memory_of(pids, field):
    total = 0
    for pid in pids:
        try:
            text = Path(f"/proc/{pid}/smaps_rollup").read_text()
        except OSError:
            continue
        total += sum(int(line.split()[1]) << 10 for line in text.splitlines() if field in line)
    return total


def test_an_idle_daemon_keeps_no_worker_and_little_memory(start, cuda12):
    libraries = dict.fromkeys(
        [RELEASE.library, Release("12.9").library, Release("current").library]
    )
    daemon = start("--worker-idle", "1s", "--workers", 4, "--nvrtc", ",".join(map(str, libraries)))
    for toolchain in daemon.json("targets")["toolchains"]:
        in_parallel(2, lambda n, id=toolchain["id"]: daemon.compile(numbered(n), toolchain=id))
    in_parallel(2, lambda n: daemon.compile(CUB + numbered(n)))
    daemon.wait_for_pch_builds()
    wait_until(lambda: not daemon.workers(), 20)
    family = [daemon.process.pid, *children_of(daemon.process.pid)]
    wait_until(lambda: memory_of(family, "Pss:") < 150e6 + daemon.stats().memory_bytes, 20)
    uses = daemon.stats().pch_uses
    assert value_of(daemon.compile(CUB + numbered(9))) == 9
    assert (daemon.stats().pch_uses, daemon.stats().worker_restarts) == (uses + 1, 0)


def test_compiles_that_would_not_fit_together_take_turns(start):
    budget = 400 << 20
    daemon = start("--workers", 4, "--total-worker-memory", budget, "--pch-size", 0)
    calls = [daemon.stub.Compile.future(request(CUB + numbered(n))) for n in range(4)]
    most = 0
    while not all(call.done() for call in calls):
        most = max(most, memory_of(daemon.workers(), "Pss_Anon:"))
        time.sleep(0.02)
    assert [value_of(call.result().results[0]) for call in calls] == list(range(4))
    assert "waits for memory" in daemon.log() and daemon.warnings() == []
    # What they grow between two checks is left out of the default budget.
    assert budget / 2 < most < budget * 1.25


def test_one_that_does_not_fit_alone_fails_alone(start):
    daemon = start("--workers", 2, "--total-worker-memory", "120M")
    heavy, light = in_parallel(2, lambda n: daemon.compile((CUB, "")[n] + numbered(n)))
    assert code_of(heavy) == "COMPILE_OUT_OF_MEMORY" and value_of(light) == 1
    assert list(heavy.error.names) == ["--total-worker-memory"]
