"""`kiln run`: the program's signals, terminal, limits and exit are what they would have been."""

import contextlib
import os
import resource
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import (
    BUILD,
    GUEST_ENV,
    RELEASE,
    ROOT,
    SANITIZER,
    children_of,
    cli,
    cli_json,
    is_running,
    run,
    wait_until,
    write,
)
from kiln_run import DRIVER, on_a_terminal, one_compile, through_kiln

KILN_RUN = [str(BUILD / "bin/kiln"), "run", "--"]
# Says its pid, then the number of each signal. The last real-time signal comes after any other.
LISTENER = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print(os.getpid(), flush=True)
while info := signal.sigtimedwait(signal.valid_signals(), 60):
    print(info.si_signo, flush=True)
"""
UNCATCHABLE = {signal.SIGKILL, signal.SIGSTOP}


@pytest.fixture(autouse=True)
def shared_daemon(monkeypatch, daemon):
    monkeypatch.setenv("KILN_SERVER", daemon.address)
    for name, value in GUEST_ENV.items():
        monkeypatch.setenv(name, value)


@contextlib.contextmanager
def started(*command):
    """In a group of its own, within this session so that it can be stopped."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, process_group=0) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def next_number(process):
    assert select.select([process.stdout], [], [], 20)[0], "nothing came"
    return int(process.stdout.readline())


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


def test_input_and_status_pass_through():
    assert run(*KILN_RUN, "sh", "-c", "cat; exit 7", input="text", status=7).stdout == "text"
    assert "no-such-program" in run(*KILN_RUN, "no-such-program", status=127).stderr
    run(*KILN_RUN, write("./not-executable", "").absolute(), status=126)


def test_a_script_with_no_interpreter_line_runs():
    write("script", 'echo "$1"').chmod(0o755)
    assert run(*KILN_RUN, "./script", "said").stdout == "said\n"


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_every_signal_arrives_once(send):
    with started(*KILN_RUN, sys.executable, "-c", LISTENER) as process:
        next_number(process)
        # The witness starts after the relay and the program.
        wait_until(lambda: len(children_of(process.pid)) == 3)
        for number in sorted(signal.valid_signals() - UNCATCHABLE - {signal.SIGRTMAX}):
            send(process.pid, number)
            assert next_number(process) == number
            os.kill(process.pid, signal.SIGRTMAX)
            assert next_number(process) == signal.SIGRTMAX, f"{number} came twice"


def test_sigkill_ends_the_program_and_all_of_kilns_processes(monkeypatch, folder):
    monkeypatch.setenv("TMPDIR", str(folder))
    with started(*KILN_RUN, sys.executable, "-c", LISTENER) as process:
        family = {next_number(process), *children_of(process.pid)}
        process.kill()
        wait_until(lambda: not any(map(is_running, family)), 20)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGSEGV, signal.SIGKILL, signal.SIGPIPE])
def test_death_by_a_signal_is_seen_as_that(number, monkeypatch, folder):
    monkeypatch.setenv("TMPDIR", str(folder))
    # A sanitized drop-in brings ASan, which would turn SIGSEGV into a report.
    monkeypatch.setenv("ASAN_OPTIONS", "handle_segv=0")
    script = f"ulimit -c 0; kill -{number:d} $$"
    result = cli("run", "--summary", "--", "sh", "-c", script, status=-number)
    assert "0 compiles" in result.stderr and not list(folder.iterdir())


def test_blocked_and_ignored_signals_and_descriptors_are_inherited():
    def arrange():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        for number in (signal.SIGCHLD, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)

    for command in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        seen = [run(*prefix, *command, preexec_fn=arrange).stdout for prefix in ([], KILN_RUN)]
        assert seen[0] == seen[1]


def test_the_wheels_command_passes_on_the_environment_that_it_was_given():
    command = [sys.executable, "-c", "import kiln._programs as p; p.kiln()", "run", "--", "env"]
    given = {"PATH": os.environ["PATH"], "PYTHONPATH": ROOT / "client/sdk/python", "LANG": "C"}
    given["KILN_SERVER"] = "unix:nothing"
    printed = subprocess.run(command, env=given, capture_output=True, text=True).stdout
    names = {line.split("=")[0] for line in printed.splitlines()}
    added = {"LD_PRELOAD", "ASAN_OPTIONS", "KILN_RELAY", "KILN_HOOKS", "KILN_BASE_DIR"}
    added.add("KILN_RECORD")
    added |= {"KILN_PACKAGES", "KILN_EXPLAIN"}
    assert names ^ set(given) == added


def test_a_pipe_ends_when_the_program_closes_it():
    with started(*KILN_RUN, "sh", "-c", "exec sleep 100 >&-") as process:
        assert select.select([process.stdout], [], [], 20)[0] and process.stdout.read() == b""
        assert process.poll() is None


def test_a_signal_to_the_programs_parent_reaches_the_one_that_started_it():
    # The signal may come before the first `wait`, or cut it short.
    script = 'trap "echo told; touch heard" USR1; "$@" & wait; wait'
    child = "kill -USR1 $PPID; until [ -e heard ]; do sleep 0.01; done"
    assert run("sh", "-c", script, "sh", *KILN_RUN, "sh", "-c", child).stdout == "told\n"


def test_a_stop_is_shared_only_with_those_who_will_end_it():
    with started(*KILN_RUN, "sh", "-c", "echo $$; exec sleep 100") as process:
        program = next_number(process)
        for send in (os.kill, os.killpg):
            send(process.pid, signal.SIGTSTP)
            wait_until(lambda: state_of(process.pid) == state_of(program) == "T", 20)
            send(process.pid, signal.SIGCONT)
            wait_until(lambda: "T" not in (state_of(process.pid), state_of(program)), 20)
        os.kill(program, signal.SIGSTOP)
        wait_until(lambda: state_of(program) == "T")
        os.kill(program, signal.SIGTERM)
        os.kill(program, signal.SIGCONT)
        assert process.wait(20) == -signal.SIGTERM


def test_ctrl_c_ends_a_shell_loop():
    loop = 'for n in 1 2; do "$@" sh -c "echo turn$n; exec sleep 100"; done'
    script = f"trap : INT; bash -c '{loop}' bash \"$@\"; echo ended; sleep 100"
    with on_a_terminal("sh", "-c", script, "sh", *KILN_RUN) as converse:
        converse("", "turn1")
        assert "turn2" not in converse("\x03", "ended")


def test_an_interactive_shell_can_suspend_it_and_a_program_under_timeout_reads_the_terminal():
    kiln = " ".join(KILN_RUN)
    echo = write(
        "echo.sh", 'echo $$ >pid; echo ready; while read -r line; do echo "got $line"; done'
    )
    with on_a_terminal("bash", "--norc", "--noediting", "-i") as converse:
        for wrapper in ("", "timeout 100"):
            converse(f"{kiln} {wrapper} sh {echo}; echo status=$?\n", "ready")
            converse("one\n", "got one")
            converse("\x1a", "Stopped")
            wait_until(lambda: state_of(int(Path("pid").read_text())) == "T", 20)
            converse("fg; echo status=$?\n", str(echo))
            converse("two\n", "got two")
            converse("\x04", "status=0")


@pytest.mark.skipif(bool(SANITIZER), reason="ASan needs terabytes of address space")
def test_32_children_are_served_under_a_limit_on_address_space():
    script = f"""
import multiprocessing, direct_nvrtc
library = direct_nvrtc.load({RELEASE.library.name!r})
context = multiprocessing.get_context("fork")
together = context.Barrier(32)
def work(n):
    program = direct_nvrtc.Program(library, f"__device__ int limited{{n}};")
    together.wait()
    assert program.compile([]) == 0
children = [context.Process(target=work, args=[n]) for n in range(32)]
for child in children: child.start()
print({{child.join() or child.exitcode for child in children}})
"""
    printed, said, tally = through_kiln(
        RELEASE.library,
        [sys.executable, "-c", script],
        env={"PYTHONPATH": str(DRIVER.parent)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1000 << 20, 1000 << 20)),
    )
    assert (printed, said, tally) == ("{0}\n", [], (32, 0, 0))


def test_a_child_that_outlives_the_run_is_served_and_then_nothing_is_left(monkeypatch):
    monkeypatch.setenv("TMPDIR", str(write("temporary/keep", "").parent.absolute()))
    monkeypatch.delenv("KILN_SERVER")
    write("k.c", "int x;\n")
    later = "until [ -e go ]; do sleep 0.02; done; cc -c k.c; cc -c k.c; touch done"
    script = f"setsid sh -c '{later}' >/dev/null 2>said </dev/null &"
    # This reads the output to its end, so it returns only if the relay has let go of the pipes.
    cli("run", "--summary", "--", "sh", "-c", script, env=GUEST_ENV)
    write("go", "")
    wait_until(Path("done").exists)
    assert Path("said").read_text() == ""
    counts = cli_json("stats")["tools"]["cxx"]
    assert (int(counts["compiles"]), int(counts["hits"])) == (1, 1)
    wait_until(lambda: os.listdir("temporary") == ["keep"])


def test_a_child_that_cleans_up_after_a_signal_is_no_survivor(monkeypatch):
    monkeypatch.setenv("TMPDIR", str(write("temporary/keep", "").parent.absolute()))
    child = 'trap "sleep 0.3; exit" TERM; echo $$; while :; do sleep 0.01; done'
    with started(*KILN_RUN, "sh", "-c", f"sh -c '{child}' & wait") as process:
        next_number(process)
        os.killpg(process.pid, signal.SIGTERM)
        assert process.wait(60) == -signal.SIGTERM
        assert os.listdir("temporary") == ["keep"]


def test_a_child_that_outlives_a_failed_program_does_not_hold_up_the_run(monkeypatch):
    monkeypatch.setenv("TMPDIR", str(write("temporary/keep", "").parent.absolute()))
    with started(*KILN_RUN, "sh", "-c", "while :; do :; done & echo $!; exit 3") as process:
        child = next_number(process)
        assert process.wait(60) == 3
        assert is_running(child) and len(os.listdir("temporary")) == 2
    wait_until(lambda: os.listdir("temporary") == ["keep"])


def test_the_program_outlives_its_relay_and_the_run_does_not_pass_for_hits():
    compiling = one_compile(RELEASE.library)
    through_kiln(RELEASE.library, compiling)
    script = '"$@" >before; echo $$; until [ -e go ]; do sleep 0.01; done; "$@" >after'
    flags = ["--require-hit", "--nvrtc", RELEASE.library]
    with started(*KILN_RUN[:2], *flags, "--", "sh", "-c", script, "sh", *compiling) as process:
        program = next_number(process)
        for pid in set(children_of(process.pid)) - {program}:
            os.kill(pid, signal.SIGKILL)
        write("go", "")
        assert process.wait(60) == 1
    assert Path("after").read_text() == Path("before").read_text()
