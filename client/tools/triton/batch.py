"""Compiles a tuner's later configurations in workers while the program compiles the first.

The program is never forked, and no thread is started in it. It starts a fresh Python, which runs
this module's `main` and forks the workers. A worker returns the outputs of Triton's stages with
their key, and the program uses them only if its own run of the front end gives the same key.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import marshal
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path
from typing import Any, NamedTuple

from _kiln_hook import FOLDER, cores
from _kiln_hook.entries import Outputs
from _kiln_hook.keys import Key

from . import build_hash, kernels, pipeline, recipes, tool, workers
from .recipes import Recipe

_STDERR = 2
# The helper Python is started with -S and given the program's search path, so that the program's
# site customisations do not run again.
_START = f"""import sys
sys.path[:] = sys.argv[4:]
import _kiln_hook
_kiln_hook.install()
from {__name__} import main
main(*sys.argv[1:4])
"""


class Result(NamedTuple):
    digest: bytes
    outputs: Outputs
    # What the stages wrote to the standard error, such as warnings.
    printed: bytes


def has_python() -> bool:
    """Returns False if Python is embedded or frozen, where `sys.executable` is the application."""
    is_python = os.path.basename(sys.executable or "").startswith("python")
    return is_python and not getattr(sys, "frozen", False)


def _stop(
    process: subprocess.Popen[bytes], its_input: socket.socket, folder: Path, owner: int
) -> None:
    if os.getpid() == owner:
        with contextlib.suppress(OSError), its_input, process:
            os.killpg(process.pid, signal.SIGKILL)
        shutil.rmtree(folder, ignore_errors=True)


class Batch:
    """The program's handle on the workers. Jobs are numbered from 0, in the order given."""

    def __init__(self, package: str, worker_count: int) -> None:
        """Starts the helper Python, which takes a while to load Triton."""
        self._folder = Path(tempfile.mkdtemp(prefix="kiln-tuning-"))
        search_path = [os.path.dirname(recipes.folder_of(package)), os.path.dirname(FOLDER)]
        arguments = [package, str(self._folder), str(worker_count), *search_path, *sys.path]
        # Writing to a pipe could raise SIGPIPE, which the program may have made fatal.
        self._input, their_input = socket.socketpair()
        with their_input:
            their_input.setblocking(True)
            self._process = subprocess.Popen(
                [sys.executable, "-S", "-c", _START, *arguments],
                stdin=their_input.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self.close = weakref.finalize(
            self, _stop, self._process, self._input, self._folder, os.getpid()
        )
        self._finished: set[int] = set()

    def give(self, jobs: list[Recipe], files: list[str | None]) -> None:
        for index, recipe in enumerate(jobs):
            job = json.dumps({"recipe": recipe, "files": files})
            workers.job_file(self._folder, index).write_text(job)
        start = [len(jobs), jobs[0]["sm"], pipeline.triton_key(jobs[0]["package"])]
        self._input.sendall(json.dumps(start).encode() + b"\n", socket.MSG_NOSIGNAL)

    def has_begun(self, index: int) -> bool:
        return not workers.job_file(self._folder, index).exists()

    def withdraw(self, index: int) -> bool:
        """Takes a job back from the workers. Returns False if a worker has already begun it."""
        return workers.claim(self._folder, index) is not None

    def wait_for(self, index: int) -> Result | None:
        """Waits for a job's result. Returns None if the compile failed or its worker died."""
        assert self._process.stdout is not None
        while index not in self._finished and (line := self._process.stdout.readline()):
            self._finished.add(int(line))
        file = self._folder / f"{index}.result"
        if index not in self._finished or not file.exists():
            return None
        return Result(*marshal.loads(file.read_bytes()))


class _Worker(kernels.Assistant):
    """Captures the outputs of one job's compile, in a worker process."""

    core_use = cores.WORKER

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.result: Result | None = None
        self.front_end_core = cores.hold(cores.WORKER)

    def recipe_for(self, compile: recipes.Compile) -> Recipe:
        return self._recipe

    def outputs_for(self, key: Key) -> Outputs:
        # The look-up may wait for another rank's compile, which may need this core.
        self.front_end_core.close()
        return {}

    def on_miss(self) -> None:
        # The program runs the front end again, and shows its warnings then.
        with tempfile.TemporaryFile() as printed:
            os.dup2(printed.fileno(), _STDERR)

    def on_outputs(self, key: Key, outputs: Outputs) -> None:
        size = os.fstat(_STDERR).st_size
        printed = os.pread(_STDERR, size, 0) if size else b""
        self.result = Result(key.digest, outputs, printed)


def _clean_up(folder: Path) -> None:
    """Kills this process's group, and then removes the folder, which a living worker would refill.

    A group's leader cannot leave its group, so a child does the work.
    """
    group = os.getpgid(0)
    if os.fork() == 0:
        os.setsid()
        # The group is already gone if its leader has ended and it had no workers.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


def main(package: str, folder_name: str, worker_count: str) -> None:
    folder = Path(folder_name)
    # The program reads each finished job's number from this pipe, so kernels must not print to it.
    finished, nowhere = os.dup(1), os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 1)

    def work(index: int, job: Any) -> None:
        recipe = job["recipe"]
        worker = _Worker(recipe)
        os.dup2(nowhere, _STDERR)
        # Errors are ignored, since the program raises them when it compiles this configuration.
        with contextlib.suppress(Exception), tool.scope(auxiliary=True):
            with kernels.assisted_by(worker), contextlib.closing(worker.front_end_core):
                recipes.follow(recipe, recipe["sm"], job["files"])
            if worker.result is not None:
                (folder / f"{index}.result").write_bytes(marshal.dumps(tuple(worker.result)))
        os.write(finished, b"%d\n" % index)

    importlib.import_module(package)
    if start := sys.stdin.readline():
        jobs, sm, build_hash.known[package] = json.loads(start)
        recipes.prepare(package, sm)
        for _ in range(min(jobs, int(worker_count))):
            workers.fork_worker(folder, jobs, work)
    os.close(finished)
    # The input ends only if the program has died, since the program otherwise kills this group.
    sys.stdin.read()
    _clean_up(folder)
