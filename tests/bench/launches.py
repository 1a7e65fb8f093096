"""What --explain and --as add to a good launch. Needs a GPU, and kiln and nvcc on PATH."""

import subprocess
import tempfile

from machine import DATA, Machine, report

ROUNDS = 9
GOALS = {"--explain": 1.1, "--as=l40s": 1.15}


def seconds_in(printed):
    return float(printed.split()[0]) / 1e6


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Machine() as machine:
        program, source = f"{folder}/launches", DATA.parent / "gpu/refused.cu"
        targets = ["-arch=native", "-gencode=arch=compute_89,code=sm_89"]
        subprocess.run(["nvcc", "-std=c++20", *targets, source, "-o", program], check=True)
        plain, watched = [], {flag: [] for flag in GOALS}
        for _ in range(ROUNDS):
            plain.append(seconds_in(subprocess.check_output([program, "time"], text=True)))
            for flag, times in watched.items():
                times.append(seconds_in(machine.kiln("run", flag, "--", program, "time")))
    for flag, goal in GOALS.items():
        report(f"a launch under {flag}", "the same without Kiln", goal, watched[flag], plain, True)
