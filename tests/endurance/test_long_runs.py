"""One daemon under minutes of load."""

import contextlib
import os
import random
import resource
import signal
import threading
import time
from pathlib import Path

import kiln
from harness import code_of, in_parallel, numbered, wait_until


def test_200_kills_under_load_give_no_wrong_binary_and_no_stuck_caller(start):
    daemon, done, chance = start("--workers", 2), threading.Event(), random.Random(1)
    counts = {"answered": 0, "failed": 0, "daemon": 0, "worker": 0}
    binaries = {}

    def call(role):
        own = random.Random(role)
        with kiln.Client(daemon.address, timeout=60) as client:
            while not done.is_set():
                number = own.randrange(counts["answered"] + 10)
                try:
                    binary = client.compile(numbered(number), "sm_80").binary
                except kiln.ServiceError as error:
                    assert error.status != "DEADLINE_EXCEEDED"
                    counts["failed"] += 1
                except kiln.KernelError as error:
                    assert error.code == "COMPILER_CRASHED"
                    counts["failed"] += 1
                else:
                    assert binaries.setdefault(number, binary) == binary
                    counts["answered"] += 1

    def kill():
        for turn in range(200):
            time.sleep(chance.uniform(0.01, 0.1))
            if turn % 2 == 0:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(chance.choice(wait_until(daemon.workers)), signal.SIGKILL)
                counts["worker"] += 1
            else:
                daemon.kill()
                daemon.start()
                counts["daemon"] += 1

    def act(role):
        try:
            return kill() if role == 0 else call(role)
        finally:
            done.set()

    in_parallel(5, act)
    print(counts)
    assert counts["answered"] > 100 and daemon.json("cache", "verify")["damaged"] == "0"
    untouched = start()
    for number, binary in binaries.items():
        assert untouched.compile(numbered(number)).artifact.binary == binary


def test_memory_stays_flat_over_5000_compiles_failures_included(start):
    daemon = start("--memory-size", "1M", "--workers", 2)

    def private_megabytes(pid):
        fields = Path(f"/proc/{pid}/statm").read_text().split()
        return (int(fields[1]) - int(fields[2])) * resource.getpagesize() / 1e6

    def compile_share(first, share):
        for number in range(first + share, first + 250, 2):
            result = daemon.compile(numbered(number) + ("oops" if number % 4 == 0 else ""))
            assert code_of(result) == ("COMPILE_FAILED" if number % 4 == 0 else None)

    own, workers = [], []
    for first in range(0, 5000, 250):
        in_parallel(2, lambda share, first=first: compile_share(first, share))
        own.append(private_megabytes(daemon.process.pid))
        workers.append(max(map(private_megabytes, daemon.workers()), default=0))
    print(f"daemon {own[3]:.1f} then {own[-1]:.1f} MB")
    print(f"largest worker {max(workers[:8]):.1f} then {max(workers[-8:]):.1f} MB")
    assert daemon.stats().compiles + daemon.stats().failed_compiles == 5000
    assert own[-1] < own[3] + 8
    assert max(workers[-8:]) < 1.25 * max(workers[:8]) + 8
