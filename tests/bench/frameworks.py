"""Unmodified CuPy, PyTorch and cuda.core, with and without `kiln run`.

Needs a GPU, and kiln on PATH. Prints a line of JSON for each ratio, and fails on a wrong checksum
or an unexpected compile.
"""

import argparse
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from machine import DATA, Machine, measure, report

JOB = DATA / "frameworks.py"


def check_recording_and_ranks(name):
    with Machine() as first, Machine() as second:
        recording = f"{first.folder.name}/recording"
        with ThreadPoolExecutor(8) as pool:
            ranks = list(
                pool.map(lambda _: first.job([JOB, name], flags=["--record", recording]), range(8))
            )
        recorded = len(list(Path(recording, "compiles").iterdir()))
        compiles = int(json.loads(first.kiln("stats", "--json"))["tools"]["nvrtc"]["compiles"])
        assert compiles == recorded, (compiles, recorded)
        nvrtc = first.kiln("run", "--print-nvrtc").split()[0]
        second.kiln("warm", recording, "--nvrtc", nvrtc, CUDA_VISIBLE_DEVICES="")
        assert second.job([JOB, name], flags=["--require-hit"]).checksum == ranks[0].checksum
        print(
            f"{name}: 8 ranks caused {recorded} compiles, and their recording warms",
            file=sys.stderr,
        )


def main(names, rounds):
    for name in names:
        times = measure([JOB, name], rounds, warm_runs=3)
        if name == "cupy":
            report(
                "cupy, every cache empty",
                "the same without Kiln",
                1.8,
                times["kiln cold"],
                times["cold"],
            )
        if name != "cuda-core":
            work = f"{name}, only Kiln warm"
            report(work, "every cache empty", 40, times["kiln warm"], times["cold"])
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
