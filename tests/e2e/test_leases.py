"""A lease lasts for as long as its holder makes progress, and no longer."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from entry_calls import SMALL, Exchange, find
from harness import BUILD, GUEST_ENV, in_parallel, proto, wait_until, write

# After a miss, a child compiles until a file appears.
PROGRAM = """
import os, subprocess, sys
from _kiln_hook.entries import Tool

def compile():
    print("compiling", flush=True)
    work = "import os, time\\nwhile not os.path.exists(%r): sum(range(500000)), time.sleep(0.05)"
    subprocess.run([sys.executable, "-c", work % f"{name}.done"], check=True)
    return {"k.cubin": name.encode()}

key, name = sys.argv[1:]
print(os.getpid(), flush=True)
if Tool("triton").get_or_make(key, [], compile) != {"k.cubin": name.encode()}:
    print("hit")
"""


class Job:
    def __init__(self, daemon, key, name):
        self.name = name
        self.process = subprocess.Popen(
            [BUILD / "bin/kiln", "run", "--", sys.executable, "program.py", key, name],
            env={**os.environ, **GUEST_ENV, "KILN_SERVER": daemon.address, "KILN_TOKEN": "writes"},
            stdout=write(f"{name}.out", "").open("w"),
            stderr=write(f"{name}.err", "").open("w"),
            start_new_session=True,
        )
        self.pid = int(wait_until(self.printed)[0])

    def printed(self):
        return Path(f"{self.name}.out").read_text().split()

    def said(self):
        return Path(f"{self.name}.err").read_text().splitlines()

    def wait_until_compiling(self):
        wait_until(lambda: "compiling" in self.printed())

    def finish(self):
        write(f"{self.name}.done", "")
        os.killpg(self.process.pid, signal.SIGCONT)
        assert self.process.wait(60) == 0


@pytest.fixture
def job():
    write("program.py", PROGRAM)
    started = []
    yield lambda *arguments: started.append(Job(*arguments)) or started[-1]
    for each in started:
        if each.process.poll() is None:
            os.killpg(each.process.pid, signal.SIGKILL)


@pytest.fixture
def fleet(start, redis):
    flags = ["--token-file", write("tokens", "writes writer\n").absolute()]
    flags += ["--remote-cache", redis.url, "--trust-caller-entries"]
    return [start(*flags, token="writes") for _ in range(2)]


def test_a_stopped_holder_loses_its_lease_and_a_busy_one_keeps_it(fleet, job):
    """The cases run side by side, since each takes seconds of waiting."""
    near, far = fleet
    holders = {key: job(near, key, key) for key in ("busy", "alone", "group")}
    for holder in holders.values():
        holder.wait_until_compiling()
    patient = [job(near, "busy", "patient-near"), job(far, "busy", "patient-far")]
    os.kill(holders["alone"].pid, signal.SIGSTOP)
    os.killpg(holders["group"].process.pid, signal.SIGSTOP)
    successors = [job(near, "alone", "near"), job(far, "group", "far")]
    for successor in successors:
        successor.wait_until_compiling()
        successor.finish()
    for holder in holders.values():
        holder.finish()
    for waiter in patient:
        assert waiter.process.wait(60) == 0
        assert waiter.printed()[1:] == ["hit"]
        assert waiter.said() == []
    (line,) = successors[0].said()
    assert f"Triton waits for pid {holders['alone'].pid} on " in line and "stalled" in line
    assert [holder.said() for holder in holders.values()] == [[], [], []]
    assert near.log().count("ended a lease") == 2


def test_a_waiter_is_told_of_its_wait_and_then_of_a_stall_and_its_hit_has_the_id(start):
    daemon = start("--token-file", write("tokens", "writes writer admin\n"), token="writes")
    with Exchange(daemon, "LEASE", holder="rank 0") as holder:
        assert holder.answer() == "leased"
        with Exchange(daemon, "LEASE", holder="rank 1") as waiter:
            holder.put(progress={})
            told = next(waiter.call).waiting
            assert (told.holder, told.stalled) == ("rank 0", False)
            waiter.put(progress={})
            told = next(waiter.call).waiting
            assert (told.holder, told.stalled) == ("rank 0", True)
            holder.send(SMALL)
            assert waiter.answer() == SMALL
    (listed,) = daemon.stub.ListCache(proto().ListCacheRequest()).entries
    assert waiter.id == listed.id


def test_a_holder_with_nothing_to_store_releases_all_waiters_and_one_that_vanishes_only_one(fleet):
    def wait_on(stack, daemons):
        waiters = [stack.enter_context(Exchange(each, "LEASE", holder="w")) for each in daemons]
        for waiter in waiters:
            assert next(waiter.call).HasField("waiting")
            for caller in (holder, *waiters):
                caller.put(progress={})
        return waiters

    near, far = fleet
    with contextlib.ExitStack() as stack:
        holder = stack.enter_context(Exchange(near, "LEASE"))
        assert holder.answer() == "leased"
        waiters = wait_on(stack, [near, near, far, far])
        holder.put(miss={})
        assert [waiter.answer() for waiter in waiters] == ["miss"] * 4
        assert list(holder.call) == []

        # What the first holder said does not release those who wait for the next.
        with Exchange(near, "LEASE") as holder:
            assert holder.answer() == "leased"
            waiters = wait_on(stack, [near, far, far])

        def wait_or_make(number):
            answer = waiters[number].answer()
            if answer == "leased":
                waiters[number].send(SMALL)
            return answer

        assert sorted(in_parallel(3, wait_or_make), key=str) == ["leased", SMALL, SMALL]


def test_silent_waiters_leave_the_queue_and_a_silent_holder_may_still_send(fleet):
    daemon = fleet[0]
    with Exchange(daemon, "LEASE", key=b"late") as late, Exchange(daemon, "LEASE") as holder:
        assert late.answer() == holder.answer() == "leased"
        with Exchange(daemon, "LEASE", holder="a stopped rank") as waiter:

            def waiter_has_left():
                holder.put(progress={})
                return "triton:NOT_CACHED" in daemon.log()

            wait_until(waiter_has_left)
            assert waiter.answer() == "miss"
        assert find(daemon, "LEASE", key=b"late") == "leased"
        late.send(SMALL)
        assert find(daemon, key=b"late") == SMALL
