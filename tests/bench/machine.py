"""What the benchmarks of `kiln run` share."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).resolve().parent.parent / "data"
CACHES = (
    "CUPY_CACHE_DIR",
    "PYTORCH_KERNEL_CACHE_PATH",
    "CUDA_CACHE_PATH",
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "JAX_COMPILATION_CACHE_DIR",
)


class Run(NamedTuple):
    checksum: str
    # As the job reports them, without its imports.
    seconds: float
    # The summary of `kiln run`, by tool.
    tools: dict
    printed: str


class Machine:
    """A per-user daemon with an empty cache. It starts with the first `kiln` command."""

    def __enter__(self):
        self.folder = tempfile.TemporaryDirectory()
        self.env = {**os.environ, "KILN_RUNTIME_DIR": self.folder.name}
        self.env["KILN_CACHE"] = f"{self.folder.name}/cache.db"
        self.env["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        self.env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        return self

    def __exit__(self, *exception):
        self.kiln("daemon", "stop")
        self.folder.cleanup()

    def kiln(self, *arguments, **env):
        return subprocess.run(
            ["kiln", *arguments], env=self.env | env, check=True, capture_output=True, text=True
        ).stdout

    def new_caches(self):
        return {name: tempfile.mkdtemp(dir=self.folder.name) for name in CACHES}

    def job(self, arguments, caches=None, flags=None, cores=None):
        """Runs Python with these arguments. With no `flags`, Kiln is left out."""
        prefix = [] if flags is None else ["kiln", "run", "--json", *flags, "--"]
        pinned = ["taskset", "-c", f"0-{cores - 1}"] if cores else []
        temporary = {} if caches else self.new_caches()
        env = self.env | (caches or temporary)
        done = subprocess.run(
            [*pinned, *prefix, sys.executable, *arguments], env=env, capture_output=True, text=True
        )
        print(*prefix[:1], done.stdout.strip(), done.stderr.strip()[-2000:], file=sys.stderr)
        done.check_returncode()
        for folder in temporary.values():
            shutil.rmtree(folder)
        checksum, seconds = re.search(r"checksum=(\S+) seconds=(\S+)", done.stdout).groups()
        tools = json.loads(done.stderr.splitlines()[-1])["tools"] if prefix else {}
        return Run(checksum, float(seconds), tools, done.stdout)


def measure(job, rounds, warm_runs, together=False):
    """The seconds of each side. Fails on a wrong checksum, or a compile where Kiln is warm."""
    sides = defaultdict(list)
    for turn in range(rounds):
        with Machine() as machine:
            caches = machine.new_caches()
            cold = [("cold", {"caches": caches}), ("kiln cold", {"flags": []})]
            with ThreadPoolExecutor(2 if together else 1) as pool:
                runs = {
                    side: pool.submit(machine.job, job, **settings)
                    for side, settings in cold[:: -1 if turn % 2 else 1]
                }
            for side, run in runs.items():
                sides[side].append(run.result())
            for _ in range(warm_runs):
                sides["own cache"].append(machine.job(job, caches))
                sides["kiln warm"].append(machine.job(job, flags=["--require-hit=all"]))
    assert len({run.checksum for runs in sides.values() for run in runs}) == 1, sides
    return {side: [run.seconds for run in runs] for side, runs in sides.items()}


def report(work, against, goal, ours, theirs, at_most=False):
    ratio = statistics.median(theirs) / statistics.median(ours)
    row = {"work": work, "against": against, "at_most": at_most, "goal": goal, "unit": "s"}
    sides = {
        "kiln": [statistics.median(ours), max(ours)],
        "other": [statistics.median(theirs), max(theirs)],
    }
    print(json.dumps({**row, "ratio": 1 / ratio if at_most else ratio, **sides}), flush=True)
