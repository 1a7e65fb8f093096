"""Seeded faults during the calls of each tool, on two replicas of each shared tier.

KILN_TEST_FAULTS says how many in all, and KILN_TEST_SEED which."""

import contextlib
import functools
import itertools
import os
import random
import resource
import signal
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from entry_calls import Exchange
from harness import (
    children_of,
    code_of,
    numbered,
    origin_of,
    proto,
    request,
    value_of,
    wait_until,
    write,
)
from s3_server import error

pytestmark = pytest.mark.endurance
TIERS = 3
CALLERS = 3


class Tools:
    """Each call returns its origin, having checked its bytes against a daemon with no faults."""

    def __init__(self, sound):
        self.sound, self.expected = sound, {}

    def _checked(self, daemon, name, call):
        result = call(daemon)
        if code_of(result) == "COMPILER_CRASHED":
            return "crashed"
        if name not in self.expected:
            self.expected[name] = call(self.sound).artifact.binary
        assert code_of(result) is None and result.artifact.binary == self.expected[name], name
        return origin_of(result)

    def nvrtc(self, daemon, number, caller):
        # Several versions of one header share a key.
        folder = Path(f"caller{caller}").absolute()
        write(folder / "a.h", numbered(number))
        program = {"options": [f"-I{folder}", f"-DKEY={number % 8}"]}

        def call(on):
            result = on.compile_with_files(request("#include <a.h>", program=program))
            assert code_of(result) or value_of(result) == number
            return result

        return self._checked(daemon, ("nvrtc", number), call)

    def nvjitlink(self, daemon, number, caller):
        sources = (numbered(number), "__device__ int other;")
        inputs = [{"program": {"source": source}} for source in sources]
        asked = proto().LinkRequest(inputs=inputs, targets=["sm_80"])
        return self._checked(
            daemon, ("nvjitlink", number), lambda on: on.stub.Link(asked, timeout=60).results[0]
        )

    def nvfatbin(self, daemon, number, caller):
        def call(on):
            response = on.stub.Compile(request(numbered(number), output="FATBIN"), timeout=60)
            return response.results[0] if code_of(response.results[0]) else response.fatbin

        return self._checked(daemon, ("nvfatbin", number), call)

    def entries(self, daemon, number, caller):
        outputs = {"code": random.Random(number).randbytes(1_200_000 if number % 8 == 0 else 999)}
        tool = ("triton", "inductor", "jax", "driver", "nvcc")[number % 5]
        with Exchange(daemon, "LEASE", key=b"%d" % number, tool=tool) as exchange:
            answer = exchange.answer()
            if answer == "leased":
                exchange.send(outputs)
            assert answer in ("leased", "miss", outputs)
            return "COMPILED" if isinstance(answer, str) else exchange.origin


def spoiled(data, draw):
    at = draw.randrange(len(data) or 1)
    flipped = data[:at] + bytes(byte ^ 1 << draw.randrange(8) for byte in data[at : at + 1])
    return draw.choice([data[:at], flipped + data[at + 1 :], draw.randbytes(99)])


class Faults:
    """Each brings its fault about, yields while the calls run, and then ends it."""

    def __init__(self, tier, draw):
        self.tier, self.draw = tier, draw

    def _kill(self, pids):
        time.sleep(self.draw.uniform(0, 0.02))
        with contextlib.suppress(ProcessLookupError, IndexError):
            os.kill(self.draw.choice(pids()), signal.SIGKILL)

    def kill_worker(self, daemon):
        yield functools.partial(self._kill, daemon.workers)

    def kill_workers_parent(self, daemon):
        yield functools.partial(self._kill, lambda: children_of(daemon.process.pid))

    def kill_daemon(self, daemon):
        yield functools.partial(self._kill, lambda: [daemon.process.pid])
        daemon.kill()
        daemon.start()

    def damage_row(self, daemon):
        table = self.draw.choice(["sealed", "sealed", "chunks"])
        key = "number" if table == "sealed" else "digest"
        with (
            contextlib.suppress(sqlite3.DatabaseError, IndexError),
            contextlib.closing(sqlite3.connect(daemon.cache)) as database,
            database,
        ):
            rows = database.execute(f"SELECT {key}, bytes FROM {table}").fetchall()
            (name, own), (_, other) = self.draw.choices(rows, k=2)
            data = self.draw.choice([other, spoiled(own, self.draw)])
            database.execute(f"UPDATE {table} SET bytes = ? WHERE {key} = ?", (data, name))
        yield

    def damage_file(self, daemon):
        with daemon.cache.open("r+b") as file:
            # Past the header, which would make it the file of another program for good.
            file.seek(self.draw.randrange(100, max(101, daemon.cache.stat().st_size)))
            file.write(self.draw.randbytes(8))
        yield

    def fill_disk(self, daemon):
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (1, unlimited))
        yield
        for pid in (daemon.process.pid, *children_of(daemon.process.pid)):
            with contextlib.suppress(ProcessLookupError):
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))

    def damage_tier(self, daemon):
        with contextlib.suppress(IndexError, FileNotFoundError):
            name, other = self.draw.choices(self.tier.names(self.draw.random() < 0.2), k=2)
            data = self.draw.choice(
                [None, self.tier.read(other), spoiled(self.tier.read(name), self.draw)]
            )
            self.tier.remove(name) if data is None else self.tier.write(name, data)
        yield

    def stall_tier(self, daemon):
        self.tier.go_down()
        yield
        self.tier.come_back()
        # For the daemons to notice.
        time.sleep(0.12)

    def lie(self, daemon):
        if not hasattr(self.tier, "proxy"):
            yield from self.damage_tier(daemon)
            return
        draw, said, lock = random.Random(self.draw.random()), [b""], threading.Lock()

        def meddle(request, forward):
            status, body = forward()
            with lock:
                said.append(body)
                lies = [error(404, "NoSuchKey"), error(503, "SlowDown"), (200, draw.choice(said))]
                return draw.choice([(status, body)] * 4 + [(status, spoiled(body, draw)), *lies])

        self.tier.proxy.meddle = meddle
        yield
        self.tier.come_back()


WEIGHTS = {
    Faults.kill_worker: 20,
    Faults.kill_workers_parent: 2,
    Faults.kill_daemon: 3,
    Faults.damage_row: 20,
    Faults.damage_file: 6,
    Faults.fill_disk: 15,
    Faults.damage_tier: 15,
    Faults.stall_tier: 4,
    Faults.lie: 15,
}


def test_no_wrong_binary_and_no_stuck_caller(start, tier, daemon):
    draw = random.Random(int(os.environ.get("KILN_TEST_SEED", 0)))
    flags = ["--token-file", write("tokens", "writes writer").absolute(), *tier.flags]
    flags += ["--trust-caller-entries", "--remote-timeout", "200ms", "--remote-lease", "200ms"]
    replicas = [start(*flags, "--memory-size", "20K", token="writes") for _ in range(2)]
    tools, faults, counts = Tools(daemon), Faults(tier, draw), Counter()
    calls = [tools.nvrtc] * 4 + [tools.entries] * 3 + [tools.nvjitlink, tools.nvfatbin]
    with ThreadPoolExecutor(CALLERS) as pool:
        for step in range(-(-int(os.environ.get("KILN_TEST_FAULTS", 120)) // TIERS)):
            (fault,) = draw.choices(list(WEIGHTS), list(WEIGHTS.values()))
            # A short run must not leave out the rare faults, so each has a turn of its own.
            if step % 4 == 3 and step // 4 < len(WEIGHTS):
                fault = list(WEIGHTS)[step // 4]
            victim = draw.choice(replicas)
            course = fault(faults, victim)
            strike = next(course)
            # The programs move on, so that there is always something to compile.
            number = step // 4 + draw.randrange(6)
            running = [
                pool.submit(draw.choice(calls), each, number + draw.randrange(2), caller)
                for caller, each in enumerate([victim, *draw.choices(replicas, k=CALLERS - 1)])
            ]
            if strike:
                strike()
            for call in running:
                try:
                    counts[call.result(120)] += 1
                except grpc.RpcError as failure:
                    # The limit that stands for a full disk also stops a new parent of workers.
                    is_killed = fault in (Faults.kill_daemon, Faults.kill_workers_parent)
                    assert is_killed or "File too large" in failure.details(), (step, failure)
                    assert failure.code() == grpc.StatusCode.UNAVAILABLE, (step, failure)
                    counts["unavailable"] += 1
            next(course, None)
            counts[fault.__name__] += 1
            assert [each.process.poll() for each in replicas] == [None, None], (step, fault)
    print(dict(counts))
    assert counts["COMPILED"] > 0 and counts["DISK"] > 0
    numbers = itertools.count(step // 4 + 10)

    def shares_again():
        number = next(numbers)
        tools.nvrtc(replicas[0], number, 0)
        replicas[0].wait_for_uploads()
        return tools.nvrtc(replicas[1], number, 0) == "REMOTE"

    # The faults of a short run can keep the shared tier out of use throughout.
    wait_until(shares_again)
