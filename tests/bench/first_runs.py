"""First runs under `kiln run`: a tune with every cache empty, and an edited JAX program.

Needs a GPU, and kiln on PATH. Prints a line of JSON for each figure, and fails on a wrong checksum.
"""

import argparse
import contextlib
import json
import os
import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from machine import DATA, Machine, report

SWEEP = DATA / "sweep.py"
# Starts the ranks, each with a Triton folder of its own, as on a cluster with no shared home.
RANKS = """import os, subprocess, sys
folder = os.environ["TRITON_CACHE_DIR"]
environments = [os.environ | {"TRITON_CACHE_DIR": f"{folder}/{rank}"} for rank in range(4)]
ranks = [subprocess.Popen([sys.executable, sys.argv[1]], env=each) for each in environments]
sys.exit(any([rank.wait() for rank in ranks]))
"""


def first_run(job, flags, **settings):
    with Machine() as machine:
        return machine.job(job, flags=flags, **settings)


def printed_json(run, name):
    return json.loads(re.search(rf"^{name}=(.*)", run.printed, re.MULTILINE)[1])


def excess_of_choices(run, timings):
    """How much slower than the best each choice is, by the plain run's long timings."""
    for chosen, by_configuration in zip(printed_json(run, "chosen"), timings, strict=True):
        medians = {name: statistics.median(ms) for name, ms in by_configuration.items() if ms}
        # The plain run times again only the configurations that came near its best.
        yield round(medians[chosen] / min(medians.values()) - 1, 4) if chosen in medians else None


def tune(runs):
    plain = first_run([SWEEP, "--check"], None)
    ours = [first_run([SWEEP], []) for _ in range(runs - 1)]
    with Machine() as machine:
        ours.append(machine.job([SWEEP], flags=[]))
        # The second run checks every timing, and later runs only the winners'.
        warm = {name: machine.job([SWEEP], flags=["--require-hit"]) for name in ("second", "third")}
    # The third run has another checksum, since it leaves out the cubins of the losers.
    assert {run.checksum for run in (*ours, warm["second"])} == {plain.checksum}
    seconds = [run.seconds for run in ours]
    report("a tune of 44 configurations", "the same without Kiln", 4, seconds, [plain.seconds])
    for name, run in warm.items():
        report(f"the tune's {name} run", "the same without Kiln", 4, [run.seconds], [plain.seconds])
    timings = printed_json(plain, "timings")
    excess = [list(excess_of_choices(run, timings)) for run in (plain, *ours)]
    print(json.dumps({"work": "choices", "goal": 0.02, "other": excess[0], "kiln": excess[1:]}))


def two_cores(_):
    for name, job in [("a tune", [SWEEP]), ("stack.py's triton", [DATA / "stack.py", "triton"])]:
        plain, ours = (first_run(job, flags, cores=2) for flags in (None, []))
        assert plain.checksum == ours.checksum
        times = [ours.seconds], [plain.seconds]
        report(f"{name} on two cores", "the same without Kiln", 1, *times, at_most=True)


def runnable_processes():
    """How many are ranks, and how many are other processes, such as workers and ptxas."""
    found = {"ranks": 0, "others": 0}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            state = (folder / "stat").read_text().rpartition(") ")[2][0]
            if state == "R" and int(folder.name) != os.getpid():
                is_rank = bytes(SWEEP) in (folder / "cmdline").read_bytes()
                found["ranks" if is_rank else "others"] += 1
    return found | {"all": sum(found.values())}


def spread(counts):
    p95 = statistics.quantiles(counts, n=20)[-1]
    return {"median": statistics.median(counts), "p95": p95, "most": max(counts)}


def ranks(_):
    samples = []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(first_run, ["-c", RANKS, SWEEP], [])
        while not running.done():
            samples.append(runnable_processes())
            time.sleep(0.02)
    run = running.result()
    assert len(set(re.findall(r"checksum=(\S+)", run.printed))) == 1
    figures = {
        "cores": len(os.sched_getaffinity(0)),
        "runnable": {kind: spread([each[kind] for each in samples]) for kind in samples[0]},
        "compiles": run.tools["triton"]["compiles"],
        "seconds": max(map(float, re.findall(r"seconds=(\S+)", run.printed))),
    }
    print(json.dumps({"work": "a tune in four ranks", **figures}))


def jax_edits(_):
    original = (DATA / "stack.py").read_text()
    edited = original.replace("jax.nn.gelu(", "jax.nn.silu(").replace("w - 0.01 *", "w - 0.02 *")
    assert edited.count("jax.nn.silu(") == edited.count("w - 0.02 *") == 1
    with Machine() as machine:
        job = Path(machine.folder.name, "job.py")

        def run(text, flags):
            job.write_text(text)
            return machine.job([job, "jax"], flags=flags)

        cold, first = run(edited, None), run(original, [])
        changed, moved = run(edited, []), run("\n\n" + original, [])
    assert (changed.checksum, moved.checksum) == (cold.checksum, first.checksum)
    report("jax, with only Kiln warm and edited", "cold", 6, [changed.seconds], [cold.seconds])
    report("jax, with only Kiln warm and lines moved", "cold", 6, [moved.seconds], [cold.seconds])
    report("jax, every cache empty", "cold", 1.05, [first.seconds], [cold.seconds], at_most=True)


PARTS = {part.__name__.replace("_", "-"): part for part in (tune, two_cores, ranks, jax_edits)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--runs", type=int, default=10, help="of the tune under Kiln")
    arguments = parser.parse_args()
    for name in arguments.parts:
        PARTS[name](arguments.runs)
        sys.stdout.flush()
