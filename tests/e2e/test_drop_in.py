"""`kiln run`: the same answers as the real library, and never a broken program."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import (
    BUILD,
    EMPTY_KERNEL,
    GUEST_ENV,
    ROOT,
    cli,
    cli_json,
    in_parallel,
    run,
    slow,
    wait_until,
    write,
)

DRIVER = ROOT / "tests/direct_nvrtc.py"
TEMPLATE = "template <class T> __global__ void k(T* p) { int unused; *p = 1; }"
ARCH = "-arch=sm_80"
SERVED = [
    {"source": "", "options": []},
    {"source": EMPTY_KERNEL, "options": ["--gpu-architecture", "compute_80"]},
    {
        "source": TEMPLATE,
        "name": "k.cu",
        "expressions": ["k<int>", "k<float>", "k<int>"],
        "options": [ARCH],
    },
    {"source": TEMPLATE, "name": "src/k.cu", "expressions": ["k<no>"], "options": [ARCH]},
    {"source": "oops", "name": "", "options": [ARCH]},
    {"source": "#include <stdint.h>", "options": [ARCH]},
    {"source": "\ufeff" + EMPTY_KERNEL, "options": [ARCH]},
    {"source": '#include "./m.h"', "headers": {"m.h": ""}, "options": [ARCH]},
    {
        "source": '#include "d/m.h"\n#include "e/m.h"',
        "headers": {"d/m.h": EMPTY_KERNEL, "e/m.h": ""},
        "options": [ARCH],
    },
    {
        "source": '#include "near.h"\n#include <far.h>',
        "name": "src/k.cu",
        "options": [ARCH, "-I", "inc/"],
    },
    {"source": "", "options": [ARCH, "--pre-include=inc/far.h"]},
    {"source": EMPTY_KERNEL, "name": "src/k.cu", "options": [ARCH, "-lineinfo"]},
    {
        "source": "#include <far.h>\n" + EMPTY_KERNEL,
        "name": "k.cu",
        "options": [ARCH, "-G", "-Iinc"],
    },
    {"source": '#include "m.h"', "headers": {"m.h": EMPTY_KERNEL}, "options": [ARCH, "-G"]},
    {"source": '#line 1 "/elsewhere/made.cu"\n' + EMPTY_KERNEL, "options": [ARCH, "-lineinfo"]},
    {"source": EMPTY_KERNEL, "name": "src/k.cu", "options": [ARCH, "-dlto"]},
    {"source": EMPTY_KERNEL, "options": [ARCH, "-rdc=true", "--use_fast_math", "-maxrregcount=1"]},
    {"source": EMPTY_KERNEL, "options": [ARCH, "-arch=sm_90"]},
    {"source": EMPTY_KERNEL, "options": ["-arch=sm_999"]},
    {"source": EMPTY_KERNEL, "options": ["--use-fast-math"]},
    {"source": EMPTY_KERNEL, "options": ["-std", "c++17"]},
    {"source": EMPTY_KERNEL, "options": [ARCH, "--fdevice-syntax-only"]},
    {"source": '__global__ void k() { asm("wgmma.fence.sync.aligned;"); }', "options": [ARCH]},
]
UNSERVED = [
    "misuse",
    {"source": EMPTY_KERNEL, "options": ["-O3"]},
    {"source": EMPTY_KERNEL, "options": [ARCH, "--time=times.csv"]},
    {"source": '#include "/dev/null"', "options": [ARCH]},
    {"source": "oops", "options": [ARCH], "again": [ARCH, "-Doops="]},
]
# The last three cannot keep what the precompiled header gave them.
AFTER_NVRTCS_HEADER = [
    "",
    "__global__ void k(int* p) { int unused; *p = N + __LINE__; }",
    "template <int M> __global__ void k(float* p) { assert(p); *p = sinf(*p) + M; }",
    'namespace { __device__ int x; }\nstatic __global__ void k() { printf("%d", x++); }',
    "#pragma once\n#pragma nv_diag_suppress 177\n__global__ void k() { int unused; }",
    '#line 70 "made.cu"\n__device__ char name[] = __FILE__; __device__ int line = __LINE__;',
    "/* a\n */ \\\n#undef N\n#ifndef N\n__device__ int line = __LINE__;\n#endif",
    "#define NDEBUG\n#define __CUDA_NO_HALF__\n__global__ void k(int* p) { assert(p); }",
    "#pragma nv_hdrstop\n__device__ char name[] = __FILE__;",
    "__device__ char name[] = __BASE_FILE__;",
    "#define N 0\n__device__ int n = N;",
    "\ufeff" + EMPTY_KERNEL,
    "\noops",
]
BINDINGS = """
from cuda.bindings import nvrtc
for source in (b'extern "C" __global__ void k() { int unused; }', b"oops"):
    _, program = nvrtc.nvrtcCreateProgram(source, b"k.cu", 0, [], [])
    print(nvrtc.nvrtcVersion(), nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=sm_80"]))
    for part in ("ProgramLog", "CUBIN", "PTX"):
        data = bytearray(getattr(nvrtc, f"nvrtcGet{part}Size")(program)[1] + 1)
        print(getattr(nvrtc, f"nvrtcGet{part}")(program, data), data)
"""


@pytest.fixture
def nvrtc(daemon):
    return Path(daemon.json("targets")["toolchains"][0]["library"])


def driver(library, cases):
    """By its name alone, a library is found among those that are loaded."""
    name = f"cases-{abs(hash(json.dumps(cases)))}.json"
    return [sys.executable, DRIVER, library, write(name, json.dumps(cases))]


def through_kiln(nvrtc, command, *flags, env=None, **settings):
    """Returns what the command printed, Kiln's own lines, and its tally."""
    flags = ["--json", "--nvrtc", nvrtc, *flags]
    result = cli("run", *flags, "--", *command, env={**GUEST_ENV, **(env or {})}, **settings)
    lines = result.stderr.splitlines()
    (tally,) = (json.loads(line) for line in lines if line.startswith("{"))
    said = [line for line in lines if line.startswith("kiln:")]
    return result.stdout, said, (tally["compiles"], tally["hits"], tally["fall_backs"])


def one_compile(nvrtc, source=EMPTY_KERNEL, options=()):
    return driver(nvrtc.name, [{"source": source, "options": [ARCH, *options]}])


@pytest.mark.parametrize("major", [12, 13])
def test_every_answer_is_the_real_librarys(request, nvrtc, major):
    if major == 12:
        nvrtc = next(request.getfixturevalue("cuda12").rglob("libnvrtc.so.12"))
    write("src/k.cu", "// ptxas records this file's size and time")
    write("src/near.h", "__device__ void f() { int unused; }")
    write("inc/far.h", "__device__ void g() { int unused; }")
    expected = json.loads(run(*driver(nvrtc, SERVED)).stdout)
    for tally in ((len(SERVED), 0, 0), (0, len(SERVED), 0)):
        printed, said, counted = through_kiln(nvrtc, driver(nvrtc.name, SERVED))
        for case, ours, theirs in zip(SERVED, json.loads(printed), expected, strict=True):
            assert ours == theirs, case
        assert (said, counted) == ([], tally)

    expected = json.loads(run(*driver(nvrtc, UNSERVED)).stdout)
    printed, said, _ = through_kiln(nvrtc, driver(nvrtc.name, UNSERVED))
    assert json.loads(printed) == expected
    assert len(said) == 5

    def exported(library):
        return {
            line.split()[-1]
            for line in run("nm", "-D", "--defined-only", library).stdout.splitlines()
        }

    ours = exported(BUILD / "lib/kiln" / nvrtc.name)
    assert ours >= exported(nvrtc)
    assert all(name.startswith(("nvrtc", "__nvrtc", "libnvrtc")) for name in ours)


@pytest.mark.parametrize("major", [12, 13])
def test_precompiling_nvrtcs_own_header_changes_no_answer(request, nvrtc, major):
    if major == 12:
        nvrtc = next(request.getfixturevalue("cuda12").rglob("libnvrtc.so.12"))

    def cases(sources, first):
        return [
            {
                "source": source,
                "name": f"k{number}.cu",
                "options": [ARCH, f"-DN={number}", "--frandom-seed=1"],
                "expressions": ["k<N>"] if "template" in source else [],
            }
            for number, source in enumerate(sources, first)
        ]

    through_kiln(nvrtc, driver(nvrtc.name, cases([EMPTY_KERNEL] * 2, 1)))
    wait_until(lambda: int(cli_json("stats")["pch_builds"]))
    for number, source in enumerate(AFTER_NVRTCS_HEADER, 3):
        real = run(*driver(nvrtc, cases([source], number))).stdout
        assert through_kiln(nvrtc, driver(nvrtc.name, cases([source], number)))[0] == real, source
    assert int(cli_json("stats")["pch_uses"]) == len(AFTER_NVRTCS_HEADER) - 3


def test_nvidias_python_bindings_get_the_same(nvrtc):
    command = [sys.executable, "-c", BINDINGS]
    expected = run(*command, env={"LD_LIBRARY_PATH": str(nvrtc.parent)}).stdout
    assert through_kiln(nvrtc, command) == (expected, [], (2, 0, 0))


def test_a_fresh_temporary_folder_still_hits(nvrtc):
    for place, tally in (("tmp1", (1, 0, 0)), ("tmp2", (0, 1, 0))):
        case = {
            "source": EMPTY_KERNEL,
            "name": str(Path(place, "k.cu").absolute()),
            "options": [ARCH],
        }
        assert through_kiln(nvrtc, driver(nvrtc.name, [case]))[2] == tally


def test_with_no_daemon_or_no_such_toolchain_the_real_library_works_and_one_line_says_why(
    daemon, nvrtc, cuda12
):
    old = next(cuda12.rglob("libnvrtc.so.12"))
    for library, server, words in (
        (nvrtc, "unix:nothing", "no daemon"),
        (old, daemon.address, "has no NVRTC"),
    ):
        cases = [{"source": EMPTY_KERNEL, "options": [ARCH]}] * 3
        printed, said, tally = through_kiln(
            library, driver(library.name, cases), "--server", server
        )
        assert printed == run(*driver(library, cases)).stdout
        assert len(said) == 1 and words in said[0] and tally == (0, 0, 3)


def test_a_program_that_clears_its_environment_still_compiles(nvrtc):
    command = ["sh", "-c", 'unset KILN_RELAY KILN_REAL_NVRTC KILN_REAL_BUILTINS; exec "$@"', "sh"]
    printed, said, _ = through_kiln(nvrtc, [*command, *one_compile(nvrtc)])
    assert json.loads(printed)[0]["result"] == 0 and len(said) == 1


def test_it_survives_forks_and_threads_beside_the_programs_own_grpc(nvrtc):
    script = f"""
import multiprocessing, multiprocessing.pool, grpc, direct_nvrtc
library = direct_nvrtc.load({nvrtc.name!r})
def work(n):
    return direct_nvrtc.Program(library, f"__device__ int x{{n}};").compile([{ARCH!r}])
print(work(0), multiprocessing.pool.ThreadPool(4).map(work, range(1, 5)))
print(multiprocessing.get_context("fork").Pool(4).map(work, range(5, 9)))
"""
    printed, said, tally = through_kiln(
        nvrtc, [sys.executable, "-c", script], env={"PYTHONPATH": str(DRIVER.parent)}
    )
    assert (printed, said, tally) == ("0 [0, 0, 0, 0]\n[0, 0, 0, 0]\n", [], (9, 0, 0))


def test_a_child_that_never_compiles_loads_nothing_else(nvrtc):
    printed, _, _ = through_kiln(nvrtc, ["cat", "/proc/self/maps"])
    assert nvrtc.name in printed
    assert not any(word in printed for word in (str(nvrtc.resolve()), "grpc", "protobuf"))


def test_8_processes_started_cold_compile_each_kernel_once(daemon, nvrtc):
    includes = [
        f"-I{folder}" for folder in daemon.json("targets")["toolchains"][0]["include_folders"]
    ]
    command = driver(
        nvrtc.name,
        [
            {"source": slow(n), "name": f"tmp{n}/k{n}.cu", "options": [ARCH, *includes]}
            for n in range(8)
        ],
    )
    results = in_parallel(8, lambda _: through_kiln(nvrtc, command))
    assert {printed for printed, _, _ in results} == {
        run(*driver(nvrtc, json.loads(command[-1].read_text()))).stdout
    }
    stats = cli_json("stats")
    assert stats["compiles"] == "8" and int(stats["pch_uses"]) > 0


def test_require_hit(nvrtc):
    for command, status in (
        (one_compile(nvrtc), 1),
        (one_compile(nvrtc), 0),
        (["true"], 1),
        (one_compile(nvrtc, options=["-O3"]), 1),
    ):
        _, said, _ = through_kiln(nvrtc, command, "--require-hit", status=status)
        assert any("--require-hit" in line for line in said) == (status == 1)


def test_the_programs_input_status_and_signals_pass_through():
    env = {"env": GUEST_ENV}
    assert (
        cli(
            "run", "--summary", "--", "sh", "-c", "cat; exit 7", input="text", status=7, **env
        ).stdout
        == "text"
    )
    assert "no-such-program" in cli("run", "--", "no-such-program", status=127, **env).stderr
    script = "trap 'exit 9' TERM; touch ready; while true; do sleep 0.05; done"
    running = subprocess.Popen(
        [BUILD / "bin/kiln", "run", "--", "sh", "-c", script], env={**os.environ, **GUEST_ENV}
    )
    wait_until(Path("ready").exists)
    running.send_signal(signal.SIGTERM)
    assert running.wait(60) == 9
    cli("daemon", "start")


def test_the_programs_own_environment_decides_which_nvrtc(cuda12):
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    (next(Path("env/lib").glob("python*")) / "site-packages/nvidia").symlink_to(cuda12 / "nvidia")
    printed = cli(
        "run", "--print-nvrtc", "--", "env/bin/python", "-c", "pass", env=GUEST_ENV
    ).stderr
    assert "libnvrtc.so.12" in printed
    cli("daemon", "start")


def test_a_linked_program_gets_the_release_that_it_was_linked_with(cuda12):
    library = next(cuda12.rglob("libnvrtc.so.12"))
    write(
        "main.c",
        """int nvrtcCreateProgram(), nvrtcCompileProgram();
      int main() {
        void* p;
        return nvrtcCreateProgram(&p, "", 0L, 0, 0L, 0L) + nvrtcCompileProgram(p, 0, 0L);
      }""",
    )
    run("cc", "-std=c11", "main.c", library, f"-Wl,-rpath,{library.parent}", "-o", "linked")
    printed = cli("run", "--summary", "--print-nvrtc", "--", "./linked", env=GUEST_ENV).stderr
    assert "libnvrtc.so.12" in printed and "1 compiles" in printed


def test_a_recording_holds_only_the_headers_that_were_read(nvrtc):
    for name in ("first/a.h", "second/a.h", "second/b.h"):
        write(name, f"// {name}")
    options = ["-Ifirst", "-Isecond"]
    through_kiln(nvrtc, one_compile(nvrtc, "__device__ int x;\n#include <b.h>", options))
    through_kiln(
        nvrtc, one_compile(nvrtc, "__device__ int x;\n#include <a.h>", options), "--record", "made"
    )
    assert [path.read_text() for path in Path("made/files").iterdir()] == ["// first/a.h"]
    assert through_kiln(nvrtc, ["true"], "--record", "made")[1] == ["kiln: nothing was recorded"]


def test_a_recording_warms_an_empty_cache_without_the_original_files(start, nvrtc, cuda12):
    def cases(tree):
        write(f"{tree}/a.h", '#include "b.h"')
        write(f"{tree}/b.h", EMPTY_KERNEL)
        options = [ARCH, f"-I{Path(tree).absolute()}"]
        return driver(
            nvrtc.name, [{"source": s, "options": options} for s in ("#include <a.h>", "oops")]
        )

    through_kiln(nvrtc, cases("first"))
    assert through_kiln(nvrtc, cases("first"), "--record", "recording")[2] == (0, 2, 0)
    shutil.rmtree("first")

    empty = start()
    assert [empty.json("warm", "recording")["compiled"] for _ in range(2)] == [2, 0]
    assert through_kiln(nvrtc, cases("second"), "--require-hit", "--server", empty.address)[2] == (
        0,
        2,
        0,
    )

    other = start("--nvrtc", cuda12)
    assert "would hit" in other.cli("warm", "recording", status=1).stderr
    assert other.stats().compiles == 0
