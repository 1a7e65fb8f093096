"""After any edit, Triton under Kiln makes what plain Triton makes with an empty cache folder."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import GUEST_ENV, cli_json
from kiln_run import framework
from rerun import seeds
from triton_programs import Program, ways_in

# Seeds take these in turn. The quick share has each way once, on the current release.
CASES = [(release, name) for release in ("current", "3.2") for name in ways_in(release)]
QUICK = len(ways_in("current"))
CODE = (".ptx", ".cubin", ".so")


@contextlib.contextmanager
def runner(release, *prefix):
    """Gives a function that runs a program with an empty cache folder."""
    variables = {**framework(f"triton-{release}"), "TRITON_CACHE_DIR": tempfile.mkdtemp(dir=".")}
    stored = [int(cli_json("stats")["tools"].get("cxx", {}).get("compiles", 0))]
    with subprocess.Popen(
        [*prefix, sys.executable, Path(__file__).with_name("triton_runner.py")],
        env={**os.environ, **GUEST_ENV, **variables},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def run_program(program):
            print(program.folder, file=process.stdin, flush=True)
            result = json.loads(process.stdout.readline())
            if prefix and any(name.endswith(".so") for name in result.get("made", ())):
                # The program starts the C compiler for a hit too, so only the daemon can tell.
                stored.append(int(cli_json("stats")["tools"]["cxx"]["compiles"]))
                result["builds"] += stored[-1] - stored[-2]
            return result

        yield run_program


def answer(result):
    """What the program printed, and each file in Triton's folder: IR, PTX, cubin and metadata."""
    return result["printed"], result["made"]


def code(result):
    return sorted(digest for name, digest in result["made"].items() if name.endswith(CODE))


def problems(program, cold, warm, edited, expected):
    if errors := [each["error"] for each in (cold, warm, edited, expected) if "error" in each]:
        return errors[:1]
    checks = {
        "the first run built nothing": cold["builds"] > 0,
        "the unedited rerun missed": warm["builds"] == 0 or not program.way.served,
        "the unedited rerun differs": answer(warm) == answer(cold),
        "the edit changed no code": code(expected) != code(cold),
        "Kiln's answer differs from plain Triton's": answer(edited) == answer(expected),
    }
    return [problem for problem, holds in checks.items() if not holds]


def edit_and_rerun(release, programs):
    with runner(release) as plain, runner(release, "kiln", "run", "--") as served:
        for program in programs:
            program.write(0)
            cold, warm = served(program), served(program)
            program.write(1)
            edited, expected = served(program), plain(program)
            for problem in problems(program, cold, warm, edited, expected):
                yield f"seed {program.seed}, {program.name} in {release}: {problem}"
            shutil.rmtree(program.folder)


def test_an_edit_gives_what_plain_triton_gives():
    by_release = {}
    for seed in seeds(QUICK):
        release, name = CASES[seed % len(CASES)]
        by_release.setdefault(release, []).append(Program(seed, name, release))
    wrong = [problem for each in by_release.items() for problem in edit_and_rerun(*each)]
    print(f"Triton: {len(seeds(QUICK))} edits, {len(wrong)} problems")
    assert not wrong, "\n".join(wrong)
