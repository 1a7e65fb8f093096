"""What the tests of cuTile, Warp and TileLang share: runs with an empty home, and the generator.

A program is a dict of files by name. It has a main.py, and may have variables in variables.json.
An edit takes a random generator, and gives the files that it replaces before and after.
"""

import contextlib
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from edits.rerun import seeds
from harness import GUEST_ENV, cli, cli_json, run, write
from kiln_run import kiln_run

JOBS = Path(__file__).with_name("jobs")


def at_new_home(variables):
    """Kiln's daemon is started first, since its cache must not be in that home."""
    cli("daemon", "start")
    home = str(Path(tempfile.mkdtemp(prefix="home-", dir=".")).absolute())
    cache = f"{os.environ['XDG_CACHE_HOME']}/kiln/cache.db"
    return {**variables, "HOME": home, "XDG_CACHE_HOME": f"{home}/.cache", "KILN_CACHE": cache}


def run_plain(variables, *arguments, **settings):
    """Returns the last line that a Python program printed."""
    result = run(sys.executable, *arguments, env=at_new_home(variables), **settings)
    return result.stdout.splitlines()[-1]


def run_served(variables, *arguments, flags=(), **settings):
    """As `run_plain`, with Kiln's report."""
    command = [sys.executable, *arguments]
    printed, _, report = kiln_run(command, *flags, env=at_new_home(variables), **settings)
    return printed.splitlines()[-1], report


def causes(report):
    return [(miss["reason"], *miss["changed"]) for miss in report["misses"] if not miss["other"]]


def with_variables(**variables):
    return {"variables.json": json.dumps(variables)}


@contextlib.contextmanager
def _runner(variables, module, *prefix):
    """Gives a function that runs the program in a folder."""
    with subprocess.Popen(
        [*prefix, sys.executable, Path(__file__).with_name("edited_folders_runner.py"), module],
        env={**os.environ, **GUEST_ENV, **at_new_home(variables)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def run_program(folder):
            print(folder, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield run_program


def _write_all(folder, files):
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in files.items():
        write(folder / name, text)


def edit_and_rerun(variables, module, tool, make_program, edits):
    """Yields each problem. `module` is imported once, and `tool` is what should serve it."""

    def stored():
        return int(cli_json("stats")["tools"].get(tool, {}).get("compiles", 0))

    with (
        _runner(variables, module) as plain,
        _runner(variables, module, "kiln", "run", "--") as served,
    ):
        for seed in seeds(len(edits)):
            name, chance = list(edits)[seed % len(edits)], random.Random(seed)
            program, (before, after) = make_program(chance), edits[name](chance)
            folder = Path(f"program-{seed}").absolute()
            _write_all(folder, {**program, **before})
            at_start, cold, after_cold = stored(), served(folder), stored()
            warm, after_warm = served(folder), stored()
            _write_all(folder, {**program, **before, **after})
            edited, expected = served(folder), plain(folder)
            errors = [each["error"] for each in (cold, warm, edited, expected) if "error" in each]
            checks = {
                "the first run stored nothing": after_cold > at_start,
                "the unedited rerun missed": after_warm == after_cold,
                "the unedited rerun differs": warm == cold,
                "the edit changed no code": expected != cold,
                "Kiln's answer differs from a plain run's": edited == expected,
            }
            for problem in errors[:1] or [each for each, holds in checks.items() if not holds]:
                yield f"seed {seed}, {name}: {problem}"
            shutil.rmtree(folder)
