"""Libraries of autotuned Triton kernels, with and without `kiln run`.

Needs a GPU, kiln on PATH, and what tests/data/tuned_library.py names. Prints a line of JSON for
each ratio, and fails on a wrong checksum or an unexpected compile.
"""

import argparse

from machine import DATA, measure, report

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*", default=["fla", "mamba"])
    parser.add_argument("--warm-runs", type=int, default=3, help="after the run that confirms")
    arguments = parser.parse_args()
    for name in arguments.libraries:
        times = measure([DATA / "tuned_library.py", name], 1, 1 + arguments.warm_runs)
        cold = times["kiln cold"], times["cold"]
        report(f"{name}, every cache empty", "the same without Kiln", 2.5, *cold)
        # The first warm run checks every configuration's timing, and later runs only the winners'.
        confirming, *warm = times["kiln warm"]
        for work, seconds in [("the second run", [confirming]), ("later runs", warm)]:
            own = times["own cache"]
            report(f"{name}, {work}", "its own warm cache", 2, seconds, own, at_most=True)
