"""Workers compile a tuner's configurations under `kiln run`. Each run has an empty cache folder."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import GUEST_ENV, ROOT, is_running, run, wait_until, write
from kiln_run import build_c, counts, framework, kiln_run, processes_that_compiled

CORES = len(os.sched_getaffinity(0))
pytestmark = [
    pytest.mark.usefixtures("fake_gpus"),
    pytest.mark.skipif(CORES < 2, reason="one core gets no workers"),
]

# The first assembly waits until a second has begun, so the workers always get their turn.
PTXAS = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void note(const char* event) {
  FILE* events = fopen(getenv("EVENTS"), "a");
  fprintf(events, "%s %d\n", event, getppid());
  fclose(events);
}

int main(int count, char** arguments) {
  if (strcmp(arguments[1], "--version") == 0) return execv(REAL, arguments);
  note("begin");
  for (int i = 0; i < 400 && system("[ $ALONE ] || [ $(grep -c begin $EVENTS) -gt 1 ]"); ++i)
    usleep(50000);
  char command[300];
  sprintf(command, "PARENT=%d; %s", getppid(), getenv("MISDEED"));
  if (system(command) != 0) return 1;
  int status = 0;
  fork() == 0 ? execv(REAL, arguments) : wait(&status);
  note("end");
  return WEXITSTATUS(status);
}
"""


def environment(release="triton-current", misdeed="true"):
    """`misdeed` is a shell command that runs before each assembly."""
    variables = framework(release)
    real = f"{variables['PYTHONPATH'].split(':')[0]}/triton/backends/nvidia/bin/ptxas"
    ptxas, events = build_c("ptxas", PTXAS, f'-DREAL="{real}"'), write("events", "").absolute()
    return variables | {"TRITON_PTXAS_PATH": str(ptxas), "EVENTS": str(events), "MISDEED": misdeed}


def job(**settings):
    return [sys.executable, str(ROOT / "tests/triton_parallel_job.py"), json.dumps(settings)]


def empty_cache():
    return {"TRITON_CACHE_DIR": os.path.abspath(tempfile.mkdtemp(dir="."))}


def plain_run(command, variables):
    alone = {"EVENTS": os.devnull, "ALONE": "1"}
    return run(*command, env=variables | GUEST_ENV | empty_cache() | alone).stdout


def traced_run(command, variables):
    """Returns what was printed, Triton's counts, and how many processes compiled the kernel."""
    printed, said, tally = kiln_run(command, "--trace", "t.json", env=variables | empty_cache())
    assert [line for line in said if "has a do_bench" not in line] == []
    return printed, counts(tally, "triton"), len(processes_that_compiled("t.json", "fill"))


def most_assemblies_at_once():
    running = most = 0
    for line in Path("events").read_text().splitlines():
        running += {"begin": 1, "end": -1, "launch": 0}[line.split()[0]]
        most = max(most, running)
    return most


@pytest.mark.parametrize("release", ["triton-current", "triton-3.2"])
def test_workers_make_the_same_cubins_and_nothing_is_timed_meanwhile(release):
    variables, command = environment(release), job(own_benchmarker=release == "triton-3.2")
    printed, compiled, processes = traced_run(command, variables)
    assert printed == plain_run(command, variables)
    assert compiled[:2] == (8, 0) and processes > 1
    events = [line.split()[0] for line in Path("events").read_text().splitlines()]
    assert events.index("launch") == 16 and most_assemblies_at_once() <= CORES


def test_hooks_pruning_and_errors_come_as_they_do_without_kiln():
    variables = environment()
    # Blocks of 2 fail an assertion, which the tuner tolerates. Blocks of 5 end the tune.
    command = job(blocks=[64, 2, 256, 5, 128], hooks=True, own_benchmarker=True)
    printed, _, processes = traced_run(command, variables)
    assert printed == plain_run(command, variables) and "failed:" in printed and processes > 1


def test_a_hook_that_changes_what_the_kernel_reads_gets_its_own_kernels():
    variables, command = environment(), job(blocks=[64], offset_by_hook=True)
    printed, _, processes = traced_run(command, variables)
    assert printed == plain_run(command, variables) and processes > 1


def test_the_program_compiles_what_a_killed_worker_has_left():
    # A worker's command line has the folder of its jobs.
    misdeed = "! grep -q kiln-tuning- /proc/$PARENT/cmdline || { kill -9 $PARENT; false; }"
    variables, command = environment(misdeed=misdeed), job(blocks=[64])
    assert traced_run(command, variables)[0] == plain_run(command, variables)


def test_four_ranks_compile_each_configuration_once_within_the_cores():
    ranks = 'for rank in 0 1 2 3; do TRITON_CACHE_DIR=$PWD/$rank "$@" >$rank.out & done; wait'
    _, compiled, _ = traced_run(["sh", "-c", ranks, "sh", *job()], environment())
    assert len({Path(f"{rank}.out").read_text() for rank in range(4)}) == 1
    assert compiled == (8, 24, 0) and 1 < most_assemblies_at_once() <= CORES


def test_one_core_or_a_warm_folder_starts_no_worker():
    variables = environment() | {"ALONE": "1"} | empty_cache()
    on_one_core = [
        "taskset",
        "-c",
        min(os.sched_getaffinity(0)),
        "kiln",
        "run",
        "--trace",
        "1.json",
    ]
    run(*on_one_core, "--", *job(blocks=[64]), env=variables | GUEST_ENV)
    assert len(processes_that_compiled("1.json", "fill")) == 1
    # Triton's own folder has the later configurations, so Kiln is not even asked for them.
    _, _, tally = kiln_run(job(blocks=[32, 64]), env=variables)
    assert counts(tally, "triton") == (4, 0, 0)


def test_workers_end_with_a_program_that_is_killed(folder):
    # Each assembler keeps writing files, so a folder that is removed too early fills again.
    writing = 'while [ $((n += 1)) -lt 2000000 ]; do : >"$TRITON_CACHE_DIR/$((n % 500))"; done'
    variables = environment(misdeed=f'echo $$ >>"$EVENTS.stuck"; {writing}') | empty_cache()
    variables |= {"TMPDIR": str(folder), **GUEST_ENV}
    with subprocess.Popen(["kiln", "run", "--", *job()], env=os.environ | variables) as running:
        stuck = Path("events.stuck")
        wait_until(lambda: stuck.exists() and len(stuck.read_text().split()) > 1)
        program, worker, *_ = (line.split()[1] for line in Path("events").read_text().splitlines())
        if "kiln-tuning-" in Path(f"/proc/{program}/cmdline").read_text():
            program, worker = worker, program
        os.kill(int(program), signal.SIGKILL)
        wait_until(lambda: not is_running(worker) and not list(folder.glob("kiln-tuning-*")))
        for assembler in filter(is_running, stuck.read_text().split()):
            os.kill(int(assembler), signal.SIGKILL)
        assert running.wait(60) == -signal.SIGKILL


def test_a_program_that_is_killed_before_it_hands_out_the_jobs_leaves_no_folder(folder):
    script = """import os, runpy, sys
def kill_at_first_job(event, arguments):
    if event == "open" and str(arguments[0]).endswith("/0.job"):
        os.kill(os.getpid(), 9)
sys.addaudithook(kill_at_first_job)
del sys.argv[0]
sys.path.append(os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")"""
    python, *arguments = job()
    variables = environment() | empty_cache() | {"TMPDIR": str(folder)}
    kiln_run([python, "-c", script, *arguments], env=variables, status=-signal.SIGKILL)
    wait_until(lambda: not list(folder.glob("kiln-tuning-*")))
