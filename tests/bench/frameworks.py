"""Unmodified CuPy, PyTorch and cuda.core, with and without `kiln run`.

Needs a GPU, and kiln on PATH. Prints a line of JSON for each ratio, and fails on a wrong checksum
or an unexpected compile.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

JOB = Path(__file__).resolve().parent.parent / "data/frameworks.py"
CACHES = ("CUPY_CACHE_DIR", "PYTORCH_KERNEL_CACHE_PATH", "CUDA_CACHE_PATH")


class Machine:
    """A per-user daemon with an empty cache. It starts with the first `kiln` command."""

    def __enter__(self):
        self.folder = tempfile.TemporaryDirectory()
        self.env = {**os.environ, "KILN_RUNTIME_DIR": self.folder.name}
        self.env["KILN_CACHE"] = f"{self.folder.name}/cache.db"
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

    def job(self, name, caches=None, flags=None):
        """Returns the checksum and the job's own seconds. With no `flags`, Kiln is left out."""
        prefix = [] if flags is None else ["kiln", "run", "--summary", *flags, "--"]
        env = self.env | (caches or self.new_caches())
        done = subprocess.run(
            [*prefix, sys.executable, JOB, name], env=env, capture_output=True, text=True
        )
        print(*prefix[:1], done.stdout.strip(), done.stderr.strip()[-1000:], file=sys.stderr)
        done.check_returncode()
        checksum, seconds = re.search(r"checksum=(\S+) seconds=(\S+)", done.stdout).groups()
        return checksum, float(seconds)

    def compiles(self):
        return int(json.loads(self.kiln("stats", "--json"))["compiles"])


def report(work, against, goal, ours, theirs, at_most=False):
    ratio = statistics.median(theirs) / statistics.median(ours)
    row = {"work": work, "against": against, "at_most": at_most, "goal": goal, "unit": "s"}
    sides = {
        "kiln": [statistics.median(ours), max(ours)],
        "other": [statistics.median(theirs), max(theirs)],
    }
    print(json.dumps({**row, "ratio": 1 / ratio if at_most else ratio, **sides}), flush=True)


def measure(name, rounds):
    sides = defaultdict(list)
    for _ in range(rounds):
        with Machine() as machine:
            caches = machine.new_caches()
            sides["cold"].append(machine.job(name, caches))
            sides["kiln cold"].append(machine.job(name, flags=[]))
            for _ in range(3):
                sides["own cache"].append(machine.job(name, caches))
                sides["kiln warm"].append(machine.job(name, flags=["--require-hit"]))
    assert len({checksum for runs in sides.values() for checksum, _ in runs}) == 1, sides
    return {side: [seconds for _, seconds in runs] for side, runs in sides.items()}


def check_recording_and_ranks(name):
    with Machine() as first, Machine() as second:
        recording = f"{first.folder.name}/recording"
        with ThreadPoolExecutor(8) as pool:
            ranks = list(
                pool.map(lambda _: first.job(name, flags=["--record", recording]), range(8))
            )
        recorded = len(list(Path(recording, "compiles").iterdir()))
        assert first.compiles() == recorded, (first.compiles(), recorded)
        nvrtc = first.kiln("run", "--print-nvrtc").split()[0]
        second.kiln("warm", recording, "--nvrtc", nvrtc, CUDA_VISIBLE_DEVICES="")
        assert second.job(name, flags=["--require-hit"])[0] == ranks[0][0]
        print(
            f"{name}: 8 ranks caused {recorded} compiles, and their recording warms",
            file=sys.stderr,
        )


def main(names, rounds):
    for name in names:
        times = measure(name, rounds)
        if name == "cupy":
            report(
                "cupy, every cache empty",
                "the same without Kiln",
                1.5,
                times["kiln cold"],
                times["cold"],
            )
        if name != "cuda-core":
            work = f"{name}, only Kiln warm"
            report(work, "every cache empty", 25, times["kiln warm"], times["cold"])
            report(
                work, "its own warm cache", 3, times["kiln warm"], times["own cache"], at_most=True
            )
        check_recording_and_ranks(name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["cupy", "torch", "cuda-core"])
    parser.add_argument("--rounds", type=int, default=1, help="cold runs; each has 3 warm ones")
    arguments = parser.parse_args()
    main(arguments.jobs, arguments.rounds)
