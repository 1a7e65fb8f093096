"""jit_libraries.py [JOB…]: each library's compile step with only Kiln warm, beside a cold step.

Needs kiln on PATH and tests/ on PYTHONPATH. Prints a line of JSON for each ratio. The times are
CPU seconds, and Kiln's side includes all that `kiln run` and the daemon use during the run.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

from harness import Daemon
from libraries.job_runs import JOBS, run_job
from machine import report

WARM_RUNS = 3


def daemon_seconds(daemon):
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def served_seconds(job, home, daemon, runtime, *flags):
    """The client keeps its digests of compilers and headers in the folder `runtime`."""
    variables = {"KILN_TOKEN": "secret", "KILN_RUNTIME_DIR": runtime}
    # The shell tells the job's own time from that of `kiln run` and its relay.
    timed = ["bash", "-c", '"$@" && times >&2', "bash"]
    before = sum(os.times()[2:4]) + daemon_seconds(daemon)
    prefix = ["kiln", "run", "--server", daemon.address, *flags, "--", *timed]
    done = run_job(job, home, *prefix, env=variables)
    whole = sum(os.times()[2:4]) + daemon_seconds(daemon) - before
    own = sum(60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", done["said"])[-4:])
    print(job.command, done["seconds"], "and Kiln", round(whole - own, 2), file=sys.stderr)
    return done["seconds"] + whole - own


with tempfile.TemporaryDirectory() as folder:
    home, tokens = Path(folder, "home"), Path(folder, "tokens")
    tokens.write_text("secret writer\n")
    for name in sys.argv[1:] or JOBS:
        job = JOBS[name]
        with Daemon("--token-file", tokens) as daemon:
            served_seconds(job, home, daemon, tempfile.mkdtemp(dir=folder))
            plain = [run_job(job, home)["seconds"]]
            warm = job, home, daemon, tempfile.mkdtemp(dir=folder), "--require-hit"
            first, *later = (served_seconds(*warm) for _ in range(WARM_RUNS))
        report(f"{name}, a machine's first run", "a cold compile", job.goal, [first], plain, True)
        report(name, "a cold compile", job.goal, later, plain, at_most=True)
