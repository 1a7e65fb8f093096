"""Unmodified Triton, torch.compile, JAX and cuDNN, with and without `kiln run`.

Needs a GPU, and kiln on PATH. Prints a line of JSON for each ratio, and fails on a wrong checksum
or an unexpected compile.
"""

import argparse

from machine import DATA, measure, report

# How much faster than cold, and how much of the time with the job's own warm cache.
GOALS = {"triton": (8, 0.7), "inductor": (7, 1.2), "jax": (40, 1.2), "cudnn": (5, 1.2)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(GOALS))
    parser.add_argument("--rounds", type=int, default=1, help="cold runs of each side")
    parser.add_argument("--warm-runs", type=int, default=3, help="in each round")
    parser.add_argument(
        "--together", action="store_true", help="run the cold sides at once, under the same noise"
    )
    arguments = parser.parse_args()
    for name in arguments.jobs:
        job = [DATA / "stack.py", name]
        times = measure(job, arguments.rounds, arguments.warm_runs, arguments.together)
        work, warm = f"{name}, only Kiln warm", times["kiln warm"]
        report(work, "every cache empty", GOALS[name][0], warm, times["cold"])
        report(work, "its own warm cache", GOALS[name][1], warm, times["own cache"], at_most=True)
        cold = times["kiln cold"], times["cold"]
        report(f"{name}, every cache empty", "the same without Kiln", 1.05, *cold, at_most=True)
