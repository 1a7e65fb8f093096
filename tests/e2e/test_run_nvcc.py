"""`kiln run` with the real nvcc: what hits, and what a hit gives."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import GUEST_ENV, cli, cli_json, in_parallel, run, wait_until, write
from kiln_run import counts, kiln_run
from nvcc_run import COMPILED, FELL_BACK, HIT, IGNORED, KERNEL, SMALL, everything, nvcc, nvcc_path

pytestmark = pytest.mark.nvcc

WARNING = "__device__ int f() { int unused; return 7; }\n#define VALUE f()\n"


@pytest.mark.compat
@pytest.mark.parametrize("mode", ["-c", "-cubin"])
def test_a_moved_tree_and_another_name_hit_with_what_nvcc_gives(mode):
    write("a/include/value.h", WARNING)
    write("a/src/k.cu", f'#include "value.h"\n{KERNEL}')

    def arguments(tree, name):
        tree = Path(tree).absolute()
        return [mode, f"{tree}/src/k.cu", f"-I{tree}/include", "-MD", "-MP", "-o", f"{name}.out"]

    assert nvcc(*arguments("a", "first")) == COMPILED
    shutil.move("a", "b c")
    moved = arguments("b c", "second"), ["second.out", "second.d"]
    served = everything(["kiln", "run", "--require-hit=all", "--"], *moved)
    assert served == everything([], *moved)
    assert "b c/include/value.h(1): warning" in served[1]
    assert b"b\\ c/include/value.h" in served[2][1]
    stats = cli_json("stats")["tools"]["nvcc"]
    assert (stats["compiles"], stats["hits"]) == ("1", "1")


def test_it_is_served_however_it_is_found_and_with_default_names():
    write("k.cu", KERNEL)
    assert nvcc("--fatbin", "-DVALUE=1", "k.cu") == COMPILED
    made = Path("k.fatbin").read_bytes()
    Path("k.fatbin").unlink()
    write("build.ninja", "rule r\n command = nvcc --fatbin -DVALUE=1 $in\nbuild k.fatbin: r k.cu\n")
    path = f"/nowhere:{nvcc_path().parent}:{os.environ['PATH']}"
    assert counts(kiln_run(["ninja"], env={"PATH": path})[2], "nvcc") == HIT
    assert Path("k.fatbin").read_bytes() == made


def test_eight_at_once_compile_once():
    write("k.cu", KERNEL)
    ranks = in_parallel(8, lambda n: nvcc("-cubin", "-DVALUE=1", "k.cu", "-o", f"{n}.cubin"))
    assert sorted(ranks) == [HIT] * 7 + [COMPILED]
    assert len({Path(f"{n}.cubin").read_bytes() for n in range(8)}) == 1


def test_a_failure_is_nvccs_own_and_is_not_kept():
    write("k.cu", KERNEL)
    plain = everything([], ["-ptx", "k.cu"], [], status=1)
    assert everything(["kiln", "run", "--"], ["-ptx", "k.cu"], [], status=1) == plain
    assert cli_json("cache", "list", "--tool", "nvcc")["entries"] == []


def test_what_compiles_nothing_is_not_counted():
    write("k.cu", "")
    assert nvcc("--version") == IGNORED
    assert nvcc("-ptx", "k.cu", flags=["--tools", "nvrtc"]) == IGNORED


@pytest.mark.parametrize(
    ("source", "arguments", "cause"),
    [
        ("", ["-ptx", "-v"], "-v asks"),
        ("", ["-ptx", "--keep"], "it also writes k."),
        ("", ["-ptx", "-ccbin", "./g++"], "it runs date"),
        ("", ["-c", "-x", "c++", "-Xcompiler", "-gsplit-dwarf"], "-gsplit-dwarf makes it"),
        ("#define J(a, b) a##b\nconst char* t = J(__TI, ME__);", ["-ptx"], "__TIME__"),
        ("const char* t = __TIMESTAMP__;", ["-ptx"], "__TIMESTAMP__"),
    ],
)
def test_what_cannot_be_cached_runs_as_it_is_and_says_why(source, arguments, cause):
    write("k.cu", source)
    write("g++", '#!/bin/sh\ndate >/dev/null\nexec /usr/bin/g++ "$@"\n').chmod(0o755)
    for _ in range(2):
        counted, line = nvcc("k.cu", *SMALL, *arguments)
        assert counted == FELL_BACK and cause in line


@pytest.mark.parametrize(
    ("first", "second", "files"),
    [
        ("-ccbin clang++", "-ccbin clang++", ["k.ptx", "k.d"]),
        ("-ccbin ./g++", "-ccbin ./g++", ["k.ptx", "k.d"]),
        ("-Xcompiler -march=native", "-Xcompiler -march=native", ["k.ptx", "k.d"]),
        ("--threads 2", "-t4", ["k.ptx", "k.d"]),
        ("-odir one", "-odir two", ["two/k.ptx", "two/k.d"]),
        ("-optf one/folders", "-optf two/folders", ["k.ptx", "k.d"]),
    ],
)
def test_the_second_command_hits_and_gives_what_nvcc_gives(first, second, files):
    write("k.cu", KERNEL)
    script = "#!/bin/sh\nif $(dirname /usr/bin/x)/g++ --version >/dev/null; then cc=g++; fi\n"
    write("g++", script + 'exec /usr/bin/${cc} "$@"\n').chmod(0o755)
    for name in ("one", "two"):
        write(f"{name}/folders", f"-I{Path(name).absolute()}\n")
    common = ["-ptx", *SMALL, "-DVALUE=1", "k.cu", "-MD"]
    assert nvcc(*common, *first.split()) == COMPILED
    again = [*common, *second.split()]
    served = everything(["kiln", "run", "--require-hit", "--"], again, files)
    assert served == everything([], again, files)


def test_a_renamed_nvcc_is_served():
    shutil.copytree(nvcc_path().parents[1], "cuda", copy_function=os.symlink)
    Path("cuda/bin/nvcc").unlink()
    shutil.copy(nvcc_path(), "cuda/bin/nvcc.real")
    command = ["cuda/bin/nvcc.real", "-ptx", *SMALL, "-DVALUE=1", write("k.cu", KERNEL), "-MD"]
    assert [counts(kiln_run(command)[2], "nvcc") for _ in range(2)] == [COMPILED, HIT]


@pytest.mark.compat
def test_each_flag_that_takes_a_value_is_known():
    listed = re.findall(r"^(--[\w-]+) [<{]", run(nvcc_path(), "--help").stdout, re.MULTILINE)
    words = [word for flag in listed for word in (flag, "5")]
    _, said, _ = kiln_run([nvcc_path(), *words, "-c", write("k.cu", "")], status=None)
    assert len(listed) > 50 and not any("input" in line for line in said), said


def test_a_recording_warms_an_export_as_for_an_image_and_holds_no_input(monkeypatch):
    write("k.cu", f"// a private remark\n{KERNEL}")
    flags = {"NVCC_APPEND_FLAGS": "-DVALUE=1 -DPRIVATE"}
    assert nvcc("-ptx", "k.cu", flags=["--record", "recording"], env=flags) == COMPILED
    recorded = b"".join(path.read_bytes() for path in Path().glob("recording/*/*"))
    assert b"NVCC_APPEND_FLAGS" in recorded and b"private" not in recorded.lower()
    cli("daemon", "stop")
    monkeypatch.setenv("KILN_CACHE", str(Path("empty.db").absolute()))
    monkeypatch.setenv("KILN_TRUST_CALLER_ENTRIES", "1")
    cli("warm", "recording")
    cli("cache", "export", "baked.kiln")
    cli("daemon", "stop")
    monkeypatch.setenv("KILN_CACHE", str(Path("another.db").absolute()))
    monkeypatch.setenv("KILN_READ_ONLY_CACHE", str(Path("baked.kiln").absolute()))
    assert nvcc("-ptx", "k.cu", env=flags) == HIT


@pytest.mark.parametrize("victim", ["nvcc", "kiln run", "the daemon"])
def test_a_death_during_a_compile_strands_nobody(start, victim):
    daemon = start("--token-file", write("tokens", "w writer\n"))
    env = {**os.environ, **GUEST_ENV, "KILN_SERVER": daemon.address, "KILN_TOKEN": "w"}
    write("k.cu", f"#include <value.h>\n{KERNEL}")
    write("plain/value.h", "#define VALUE 1\n")
    os.mkfifo(write("slow/other", "").with_name("value.h"))

    def begin(folder):
        command = ["kiln", "run", "--json", "--", "sh", "-c", 'echo $$; exec "$@"', "sh"]
        command += [nvcc_path(), "-ptx", "k.cu", f"-I{folder}", "-o", f"{folder}.ptx"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=env, text=True, **pipes)

    holder = begin("slow")
    with open("slow/value.h", "w") as header:
        waiter = begin("plain")
        waiter.stdout.readline()
        wait_until(lambda: daemon.json("stats", env=env)["calls"] >= 3)
        pids = {"kiln run": holder.pid, "the daemon": daemon.process.pid}
        os.kill(pids.get(victim) or int(holder.stdout.readline()), signal.SIGKILL)
        tally = json.loads(waiter.communicate(timeout=120)[1].splitlines()[-1])
        header.write("#define VALUE 1\n")
    holder.communicate(timeout=120)
    assert (waiter.returncode, holder.returncode == 0) == (0, victim == "the daemon")
    assert counts(tally, "nvcc") == (FELL_BACK if victim == "the daemon" else COMPILED)
    assert run("grep", "-c", "entry k", "plain.ptx").stdout == "1\n"
