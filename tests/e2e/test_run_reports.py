"""What `kiln run` reports: the summary, --require-hit, the timeline and progress."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, GUEST_ENV, cli, wait_until, write
from kiln_run import counts, kiln_run, on_a_terminal

# Each argument is TOOL:NAME:MODE, and is one compile. Some modes say how the compile goes.
PROGRAM = """
import os, sys, time
from _kiln_hook.entries import NotServed, Tool
from _kiln_hook.keys import SOURCE, VARIABLE

def compile():
    if mode == "unserved":
        raise NotServed("it is too odd")
    if mode == "gated":
        open(f"compiling-{os.getpid()}", "w").close()
        while not os.path.exists("open"):
            sum(range(100000)), time.sleep(0.02)
    return {"code": name.encode()}

for tool, name, mode in (word.split(":") for word in sys.argv[1:]):
    fields = [(SOURCE, "the source", name), (VARIABLE, "MODE", mode)]
    try:
        Tool(tool).get_or_make(name, fields, compile, recipe=f"make {name}".encode())
    except NotServed:
        pass
"""


def job(*compiles):
    return [sys.executable, str(write("program.py", PROGRAM)), *compiles]


def said(*words, **settings):
    printed = cli("run", *words, env=GUEST_ENV, **settings).stderr
    return re.sub(r"[\d.]+ s\b", "T", printed).splitlines()


def test_the_summary_has_a_row_for_each_tool_and_groups_the_causes():
    kernels = [f"triton:k{number}:" for number in range(3)]
    assert said("--", *job(*(f"{each}a" for each in kernels), "jax:f:a")) == []
    changed = [*(f"{each}secret" for each in kernels), "jax:f:a", "jax:\x1bg:a", "jax:h:unserved"]
    lines = said("--summary", "--", *job(*changed))
    assert [" ".join(line.split()) for line in lines[1:5]] == [
        "kiln: 4 compiles, 1 hits, 1 fall-backs, T saved",
        "kiln: tool compiles hits fall-backs compiling saved other builds other hits",
        "kiln: JAX 1 1 1 T T 0 0",
        "kiln: Triton 3 0 0 T T 0 0",
    ]
    assert sorted(lines[6:]) == [
        "kiln:   3 Triton kernels, T: MODE changed",
        "kiln:   \\x1bg, T: never seen before",
        "kiln:   h, T: not served (it is too odd)",
    ]


def test_require_hit_takes_all_tools_or_those_that_it_names():
    said("--", *job("triton:k:a"))
    assert said("--require-hit", "--", *job("triton:k:a")) == []
    assert said("--require-hit=Triton", "--", *job("triton:k:a", "jax:f:a")) == []
    assert said("--require-hit", "--", *job("triton:k:a", "jax:f:b"), status=1) == [
        "kiln: --require-hit: 1 compile was not a hit",
        "kiln:   f, T: MODE changed",
    ]
    (line,) = said("--require-hit=triton, nvcc", "--", *job("triton:k:a"), status=1)
    assert "no nvcc compile" in line
    for flags, cause in [
        (["--require-hit=trition"], "'trition' is not a tool"),
        (["--require-hit=jax", "--tools", "triton"], "--tools does not"),
    ]:
        assert cause in said(*flags, "--", "touch", "ran", status=2)[0]
    assert not Path("ran").exists()


def test_a_recording_has_the_recipe_and_lets_a_later_miss_be_explained(start):
    said("--record", "recording", "--", *job("triton:k:secret"))
    files = [path.read_bytes() for path in Path("recording").glob("*/*")]
    assert b"make k" in files and not any(b"secret" in each for each in files)
    tokens = write("tokens", "writes writer\n").absolute()
    other = start("--token-file", tokens, "--trust-caller-entries")
    env = {"KILN_SERVER": other.address, "KILN_TOKEN": "writes"}
    cli("warm", "recording", env=env)
    (miss,) = kiln_run(job("triton:k:other"), env=env)[2]["misses"]
    assert (miss["reason"], miss["changed"]) == ("variable_changed", ["MODE"])


@pytest.mark.parametrize("path", ["absent/trace.json", "."])
def test_a_trace_that_cannot_be_written_is_refused_before_the_program_runs(path):
    assert "trace" in said("--trace", path, "--", "touch", "ran", status=2)[0]
    assert not Path("ran").exists()


def test_a_long_compile_and_a_wait_show_on_a_terminal_and_in_the_timeline_alone():
    gated = " ".join(job("triton:slow:gated"))
    kiln = [str(BUILD / "bin/kiln"), "run"]
    script = f"{gated} & until ls compiling-* >/dev/null 2>&1; do sleep 0.02; done; {gated}; wait"
    with subprocess.Popen(
        [*kiln, "--json", "--trace", "trace.json", "--", "sh", "-c", f"{script}; {gated}"],
        env={**os.environ, **GUEST_ENV},
        stderr=subprocess.PIPE,
        text=True,
    ) as piped:
        try:
            holder = int(wait_until(lambda: list(Path().glob("compiling-*")))[0].name[10:])
            with on_a_terminal(*kiln, "--", *job("triton:slow:gated")) as waiting:
                with on_a_terminal(*kiln, "--", *job("jax:other:gated")) as compiling:
                    compiling("", " s] JAX is compiling other")
                waiting("", f" s] Triton waits for pid {holder} on ")
        finally:
            write("open", "")
        (line,) = piped.communicate()[1].splitlines()
    assert counts(json.loads(line), "triton") == (1, 2, 0)

    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    slices = [each for each in events if each["ph"] == "X"]
    assert [each["name"] for each in slices] == ["compile slow", "wait slow", *["hit slow"] * 2]
    compiled, waited, joined, later = slices
    assert (compiled["pid"], compiled["args"]["reason"]) == (holder, "never_seen")
    assert compiled["ts"] < waited["ts"] < compiled["ts"] + compiled["dur"] < later["ts"]
    assert (joined["pid"], joined["ts"]) == (waited["pid"], waited["ts"] + waited["dur"])
    named = {each["pid"]: each["args"]["name"] for each in events if each["ph"] == "M"}
    assert set(named) == {each["pid"] for each in slices} and "python" in named[holder]
