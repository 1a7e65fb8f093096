"""A library of autotuned Triton kernels, flash-linear-attention, with and without `kiln run`.

Needs a GPU, kiln on PATH, and what tests/libraries/requirements/fla.txt lists. Prints a line of
JSON for each ratio, and fails on a wrong checksum or an unexpected compile.
"""

import argparse

from machine import DATA, measure, report

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warm-runs", type=int, default=3, help="after the run that confirms")
    parser.add_argument(
        "--together", action="store_true", help="run the cold sides at once, under the same noise"
    )
    arguments = parser.parse_args()
    times = measure([DATA / "tuned_library.py"], 1, 1 + arguments.warm_runs, arguments.together)
    # The first warm run checks every configuration's timing, and later runs only the winners'.
    confirming, *warm = times["kiln warm"]
    for work, seconds in [("the second run", [confirming]), ("later runs", warm)]:
        report(f"fla, {work}", "its own warm cache", 2, seconds, times["own cache"], at_most=True)
    cold = times["kiln cold"], times["cold"]
    report("fla, every cache empty", "the same without Kiln", 1.1, *cold, at_most=True)
