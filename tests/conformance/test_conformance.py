"""What every tool must do under `kiln run`, each with its real compiler and an unchanged daemon.

The toy tool is added to a copy of the installed files as one new folder, with no build.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    BUILD,
    GUEST_ENV,
    ROOT,
    children_of,
    in_parallel,
    run,
    suspend,
    wait_until,
    write,
)
from subjects import SUBJECTS, TOY_FOLDER
from tiers import FolderTier

TOOLS = "lib/kiln/hook/_kiln_hook/tools"
# The other tools take seconds to start, so only `./dev conformance` runs them.
QUICK = ["toy", "nvrtc", "nvjitlink", "driver"]
COMPILED, HIT, NOTHING = (1, 0, 0), (0, 1, 0), (0, 0, 0)


class Job:
    def __init__(self, tool, kiln):
        self.tool, self.kiln, self.subject = tool, kiln, SUBJECTS[tool]()
        self.served = tool
        for name, text in self.subject.files.items():
            write(name, text)
        self.env = {**GUEST_ENV, **self.subject.env}

    def plain(self, status=0):
        return run("sh", "job.sh", env=self.env, status=status)

    def command(self, daemon, *flags):
        chosen = ["--server", daemon.address, "--tools", self.served]
        return [self.kiln, "run", "--json", *chosen, *flags, "--", "sh", "job.sh"]

    def run(self, daemon, *flags, status=0):
        return Run(self, run(*self.command(daemon, *flags), env=self.env, status=status))

    def start(self, daemon):
        settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        env = {**os.environ, **self.env}
        return subprocess.Popen(self.command(daemon), env=env, start_new_session=True, **settings)

    @contextlib.contextmanager
    def edited(self, edit):
        text = self.subject.files[edit.file]
        assert text.count(edit.old) == 1
        write(edit.file, text.replace(edit.old, edit.new))
        yield
        write(edit.file, text)


class Run:
    def __init__(self, job, result):
        self.printed, self.said = result.stdout, result.stderr
        self.report = json.loads(result.stderr.splitlines()[-1])
        own = self.report["tools"][job.tool]
        self.counts = tuple(own[field] for field in ("compiles", "hits", "fall_backs"))
        self.verdicts = tuple(own.get(f) for f in ("verified", "differences", "not_compared"))
        misses = [miss for miss in self.report["misses"] if miss["tool"] == job.tool]
        self.misses = [miss for miss in misses if not miss["other"]]
        self.reasons = [miss["reason"] for miss in self.misses]
        # Only this tool is served, so its compiles and hits are the totals.
        assert (self.report["compiles"], self.report["hits"]) == self.counts[:2]


@pytest.fixture(params=SUBJECTS if os.environ.get("KILN_TEST_SUBJECTS") == "all" else QUICK)
def job(request, folder):
    kiln = BUILD / "bin/kiln"
    if request.param == "toy":
        prefix = folder.parent / "prefix"
        shutil.copytree(BUILD / "lib/kiln", prefix / "lib/kiln")
        shutil.copytree(TOY_FOLDER, prefix / TOOLS / "toy")
        (prefix / "bin").mkdir()
        kiln = Path(shutil.copy(kiln, prefix / "bin"))
    return Job(request.param, kiln)


@pytest.fixture
def replica(start, folder, monkeypatch):
    tokens = write(folder.parent / "tokens", "secret admin writer\n")
    monkeypatch.setenv("KILN_TOKEN", "secret")
    flags = ["--token-file", tokens, "--trust-caller-entries"]
    return lambda *more: start(*flags, *more, token="secret")


def test_every_tool_is_a_subject_and_the_toy_is_small():
    declared = {path.parent.name for path in ROOT.glob("client/tools/*/tool.toml")}
    assert {*declared, "toy"} == set(SUBJECTS)
    files = [path for path in TOY_FOLDER.iterdir() if path.is_file()]
    assert sum(len(path.read_text().splitlines()) for path in files) < 60


def test_a_fresh_machine_hits_and_is_told_each_changed_input(job, replica, folder):
    fleet = FolderTier(folder.parent).flags
    first = replica(*fleet)
    cold = job.run(first, "--require-hit", status=1)
    assert (cold.counts, cold.reasons) == (COMPILED, ["never_seen"])
    assert job.subject.name in cold.misses[0]["name"] and cold.misses[0]["tool"] == job.tool
    first.wait_for_uploads()

    fresh = replica(*fleet)
    warm = job.run(fresh, f"--require-hit={job.tool}")
    assert (warm.counts, warm.misses) == (HIT, [])
    assert warm.printed == cold.printed == job.plain().stdout != ""
    for edit in job.subject.edits:
        with job.edited(edit):
            changed = job.run(fresh)
        assert (changed.counts, changed.reasons) == (COMPILED, [edit.reason]), changed.misses
        names = changed.misses[0]["changed"]
        assert len(names) == (edit.reason != "never_seen") and edit.named in "".join(names), names
    assert fresh.stats().tools[job.tool].compiles >= len(job.subject.edits)


@pytest.mark.parametrize("job", ["toy"], indirect=True)
@pytest.mark.parametrize(
    ("old", "new"), [("import os", "import absent"), ('"code": call()', '"code": str(call())')]
)
def test_a_faulty_tool_falls_back_and_does_not_change_the_result(job, replica, old, new):
    daemon, source = replica(), job.kiln.parents[1] / TOOLS / "toy/__init__.py"
    source.write_text(source.read_text().replace(old, new))
    for _ in range(2):
        done = job.run(daemon)
        assert (done.counts, done.printed) == ((0, 0, 1), "b'v1 FIRSTONE 2 plain'\n")


@pytest.mark.parametrize("job", ["toy"], indirect=True)
def test_a_tools_fault_is_reported_at_the_tools_own_line(job, replica):
    source = job.kiln.parents[1] / TOOLS / "toy/__init__.py"
    before, after = source.read_text().split('call["level"]')
    source.write_text(f'{before}call["levl"]{after}')
    line = before.count("\n") + 1
    assert f"KeyError('levl') at toy/__init__.py:{line}\n" in job.run(replica()).said


def test_a_library_that_is_left_out_is_named_and_fails_require_hit(job, replica):
    declared = job.kiln.parents[1] / TOOLS / job.tool / "tool.toml"
    if "python_packages" not in declared.read_text():
        pytest.skip("this tool is no library of Python's")
    job.served = "driver"
    left_out = job.run(replica(), "--require-hit", status=1)
    assert (left_out.counts, left_out.reasons) == ((0, 0, 1), ["switched_off"])
    assert "was not a hit" in left_out.said or "were not hits" in left_out.said


def test_a_failed_compile_fails_as_without_kiln_and_is_counted(job, replica):
    daemon = replica()
    with job.edited(job.subject.failure):
        plain = job.plain(status=None)
        first, second = (job.run(daemon, status=plain.returncode) for _ in range(2))
    assert plain.returncode != 0
    if job.subject.is_daemons:
        assert (first.counts, second.counts) == (COMPILED, HIT)
    elif job.subject.has_lease:
        assert first.counts == second.counts == COMPILED
        assert first.reasons == second.reasons == ["compile_failed"]
    else:
        assert first.counts == second.counts == NOTHING
    assert job.run(daemon).counts == COMPILED


@contextlib.contextmanager
def paused_holder(job, daemon):
    """Starts the job, and keeps its compile from ending until the block does."""
    stopped = []
    if job.subject.is_daemons:
        # A first compile starts a worker, and the process that workers are forked from.
        with job.edited(job.subject.edits[0]):
            job.run(daemon)
        # A link always gets a new worker, whereas a compile goes to the idle worker.
        stopped = daemon.workers() if job.tool == "nvrtc" else children_of(daemon.process.pid)
    for pid in stopped:
        with contextlib.suppress(ProcessLookupError):
            suspend(pid)
    Path("gate").mkdir()
    holder = job.start(daemon)
    try:
        wait_until(lambda: daemon.stats().running if stopped else Path("gate/paused").exists())
        yield holder
    finally:
        os.rename("gate", "opened")
        for pid in stopped:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def test_when_the_holder_is_killed_one_of_its_waiters_compiles(job, replica):
    # While a worker builds a precompiled header, a compile would get a new worker, which runs on.
    daemon = replica("--pch-size", "0")
    with paused_holder(job, daemon) as holder:
        waiters = [job.start(daemon) for _ in range(2)]
        if job.subject.has_lease:
            # These are the three callers, and the call that asks.
            wait_until(lambda: daemon.stats().calls >= 4)
        os.killpg(holder.pid, signal.SIGKILL)
        holder.communicate()
    ended = in_parallel(2, lambda index: waiters[index].communicate(timeout=200))
    runs = [Run(job, subprocess.CompletedProcess([], 0, *printed)) for printed in ended]
    assert runs[0].printed == runs[1].printed != ""
    counts = sorted(each.counts for each in runs)
    assert set(counts) <= {COMPILED, HIT}
    if job.subject.is_daemons:
        # The daemon's compile goes on for the others.
        assert counts.count(COMPILED) <= 1
    elif job.subject.has_lease:
        assert counts == [HIT, COMPILED]


def test_verify_passes_a_sound_entry_and_evicts_a_wrong_entry(job, replica):
    daemon = replica()
    right = job.run(daemon, "--record", "right")
    # Checking a file out again must not look like a difference.
    for name in job.subject.files:
        os.utime(name, (1, 1))
    checked = job.run(daemon, "--verify")
    assert (checked.counts, checked.printed) == (HIT, right.printed)
    assert checked.verdicts[0] >= 1 and checked.verdicts[1] == 0, checked.said
    if job.subject.is_daemons:
        return

    with job.edited(job.subject.edits[0]):
        wrong = job.run(daemon, "--record", "wrong")
    names = [each.misses[0]["name"] for each in (right, wrong)]
    daemon.json("warm", with_outputs_of("wrong", "right", names))
    caught = job.run(daemon, "--verify", status=1)
    assert (caught.verdicts[1], caught.printed) == (1, right.printed), caught.said
    assert "it has been evicted" in caught.said
    after = job.run(daemon)
    assert (after.counts, after.reasons) == (COMPILED, ["evicted"])


def with_outputs_of(wrong, right, names):
    """Gives the compile in the recording `right` the outputs of the compile in `wrong`."""

    def main_entry(recording):
        entries = {path: json.loads(path.read_text()) for path in Path(recording).glob("entries/*")}
        (found,) = (each for each in entries.items() if each[1]["entry"]["name"] in names)
        return found

    (path, entry), (_, other) = main_entry(right), main_entry(wrong)
    path.write_text(json.dumps({**entry, "outputs": other["outputs"]}))
    shutil.copytree(f"{wrong}/files", f"{right}/files", dirs_exist_ok=True)
    return right
