"""`kiln run`: the same answers as the real library, and never a broken program."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import (
    EMPTY_KERNEL,
    RELEASE,
    Release,
    cli,
    cli_json,
    in_parallel,
    run,
    slow,
    wait_until,
    write,
)
from kiln_run import ARCH, DRIVER, OTHER, build_c, driver, one_compile, through_kiln

TEMPLATE = "template <class T> __global__ void k(T* p) { int unused; *p = 1; }"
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


WATCH_GETENV = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
char* getenv(const char* name) {
  Dl_info from;
  if (dladdr(__builtin_return_address(0), &from) && strstr(from.dli_fname, "libnvrtc"))
    fprintf(stderr, "reads %s\\n", name);
  return ((char* (*)(const char*))dlsym(RTLD_NEXT, "getenv"))(name);
}
"""
# These set up threads, locks, temporary files and NVRTC's own caches, or are left over from LLVM.
HARMLESS_VARIABLES = {
    "AS_SECURE_LOG_FILE",
    "CUDA_CACHE_DISABLE",
    "LIBNVVM_DISABLE_CONCURRENT_API",
    "LLVM_IGNORED_ENV_VAR",
    "MAKEFLAGS",
    "NVRTC_DISABLE_CONCURRENT_NVVM",
    "NVRTC_DISABLE_PCH",
    "NVRTC_INTERNAL_CONCURRENT_NVVM",
    "NVRTC_INTERNAL_GLOBAL_LOCK",
    "NVRTC_PCH_HEAP_SIZE",
    "OPENSSL_ia32cap",
    "TMPDIR",
    "bar",
}


@pytest.fixture
def nvrtc():
    return RELEASE.library


def real_answers(nvrtc, cases):
    """Runs the real library, and returns a function that holds another run's output against it."""
    first, second = (json.loads(run(*driver(nvrtc, cases)).stdout) for _ in range(2))

    def check(printed):
        for case, ours, theirs, again in zip(
            cases, json.loads(printed), first, second, strict=True
        ):
            # The oldest put their process id into a program that defines nothing external.
            if RELEASE.version < (12, 4) and theirs != again:
                ours |= {part: theirs[part] for part in theirs if theirs[part] != again[part]}
            assert ours == theirs, case

    return check


@pytest.mark.compat
def test_every_answer_is_the_real_librarys(nvrtc):
    write("src/k.cu", "// ptxas records this file's size and time")
    write("src/near.h", "__device__ void f() { int unused; }")
    write("inc/far.h", "__device__ void g() { int unused; }")
    check = real_answers(nvrtc, SERVED)
    for tally in ((len(SERVED), 0, 0), (0, len(SERVED), 0)):
        printed, said, counted = through_kiln(nvrtc, driver(nvrtc.name, SERVED))
        check(printed)
        assert (said, counted) == ([], tally)

    printed, said, _ = through_kiln(nvrtc, driver(nvrtc.name, UNSERVED))
    real_answers(nvrtc, UNSERVED)(printed)
    assert len(said) == (5 if RELEASE.version >= (12, 8) else 4)


@pytest.mark.compat
@pytest.mark.skipif(RELEASE.version < (12, 9), reason="needs a PCH and a seed")
def test_precompiling_nvrtcs_own_header_changes_no_answer(nvrtc):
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


@pytest.mark.compat
def test_automatic_pch_is_served_as_if_nvrtc_had_its_pch_already(nvrtc):
    def case(*options):
        return {"source": '#include "a.h"\n' + EMPTY_KERNEL, "options": [ARCH, *options]}

    write("a.h", "struct A {};")
    Path("pch").mkdir()
    quiet = case("--pch", "--pch-dir=pch", "--pch-messages=false")
    _, later = json.loads(run(*driver(nvrtc, [quiet, quiet])).stdout)
    printed, _, tally = through_kiln(nvrtc, driver(nvrtc.name, [quiet, quiet, case("-pch")]))
    assert json.loads(printed)[:2] == [later, later]
    assert tally == ((1, 2, 0) if RELEASE.version >= (12, 8) else (0, 0, 3))

    wrong = [case("--pch-dir=absent"), case("--pch="), case("--pch-verbose=1")]
    wrong += [case("--pch-dir", "pch"), case("--pch-messages=true", "--pch-messages=false")]
    printed, _, tally = through_kiln(nvrtc, driver(nvrtc.name, wrong))
    assert (printed, tally) == (run(*driver(nvrtc, wrong)).stdout, (0, 0, len(wrong)))


@pytest.mark.compat
def test_each_variable_that_nvrtc_reads_is_harmless_or_falls_back(nvrtc):
    watcher = build_c("watcher.so", WATCH_GETENV, "-shared")
    cases = [
        {"source": EMPTY_KERNEL, "options": [arch, "-lineinfo", *more]}
        for arch in (ARCH, "-arch=sm_100")
        for more in ([], ["-dlto"])
    ]
    watched = run(*driver(nvrtc, cases), env={"LD_PRELOAD": str(watcher)}).stderr
    read = set(re.findall(r"^reads (\S+)", watched, re.MULTILINE))
    # The working directory is part of the request.
    read.remove("PWD")

    command = driver(nvrtc, cases)
    harmless = dict.fromkeys(read & HARMLESS_VARIABLES - {"TMPDIR"}, "1")
    assert run(*command, env=harmless).stdout == run(*command).stdout
    others = sorted(read - HARMLESS_VARIABLES)
    script = f'for name in {" ".join(others)}; do env $name=0 "$@" || exit; done'
    _, _, tally = through_kiln(nvrtc, ["sh", "-c", script, "sh", *one_compile(nvrtc)])
    assert tally == (0, 0, len(others)), others


@pytest.mark.parametrize("setting", ["NV_NVVM_VERSION=nvvm-latest", "LLVM_OVERRIDE_PRODUCER=x"])
def test_a_variable_that_changes_the_output_is_obeyed(nvrtc, setting):
    source = "__global__ void k(float* p) { *p = sinf(*p); }"
    cases = [{"source": source, "options": [ARCH, *more]} for more in ([], ["-dlto"])]
    printed, said, _ = through_kiln(nvrtc, ["env", setting, *driver(nvrtc.name, cases)])
    assert printed == run("env", setting, *driver(nvrtc, cases)).stdout
    assert len(said) == 1 and setting.split("=")[0] in said[0]


@pytest.mark.skipif(RELEASE.version < (13, 0), reason="the installed bindings are CUDA 13's")
def test_nvidias_python_bindings_get_the_same(nvrtc):
    command = [sys.executable, "-c", BINDINGS]
    expected = run(*command, env={"LD_LIBRARY_PATH": str(nvrtc.parent)}).stdout
    assert through_kiln(nvrtc, command) == (expected, [], (2, 0, 0))
    assert through_kiln(None, command, env={"LD_LIBRARY_PATH": str(nvrtc.parent)}) == (
        expected,
        [],
        (0, 2, 0),
    )


def test_a_fresh_temporary_folder_still_hits(nvrtc):
    for place, tally in (("tmp1", (1, 0, 0)), ("tmp2", (0, 1, 0))):
        case = {
            "source": EMPTY_KERNEL,
            "name": str(Path(place, "k.cu").absolute()),
            "options": [ARCH],
        }
        assert through_kiln(nvrtc, driver(nvrtc.name, [case]))[2] == tally


def test_with_no_daemon_or_no_such_toolchain_the_real_library_works_and_one_line_says_why(
    daemon, nvrtc
):
    for library, server, words in (
        (nvrtc, "unix:nothing", "no daemon"),
        (OTHER.library, daemon.address, "has no NVRTC"),
    ):
        cases = [{"source": EMPTY_KERNEL, "options": [ARCH]}] * 3
        printed, said, tally = through_kiln(
            library, driver(library.name, cases), "--server", server
        )
        assert printed == run(*driver(library, cases)).stdout
        assert len(said) == 1 and words in said[0] and tally == (0, 0, 3)


def test_a_program_that_clears_its_environment_still_compiles(nvrtc):
    command = ["sh", "-c", 'unset KILN_RELAY; exec "$@"', "sh"]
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


@pytest.mark.skipif(
    not any(RELEASE.folder.glob("nvidia/*/include/**/cuda/std/tuple")), reason="needs libcu++"
)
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
    assert stats["compiles"] == "8"
    assert int(stats["pch_uses"]) > 0 or RELEASE.version < (12, 8)


def test_require_hit(nvrtc):
    for command, status in (
        (one_compile(nvrtc), 1),
        (one_compile(nvrtc), 0),
        (["true"], 1),
        (one_compile(nvrtc, options=["-O3"]), 1),
    ):
        _, said, _ = through_kiln(nvrtc, command, "--require-hit", status=status)
        assert any("--require-hit" in line for line in said) == (status == 1)


def test_a_recording_holds_only_the_headers_that_were_read(nvrtc):
    for name in ("first/a.h", "second/a.h", "second/b.h"):
        write(name, f"// {name}")
    options = ["-Ifirst", "-Isecond"]
    through_kiln(nvrtc, one_compile(nvrtc, "__device__ int x;\n#include <b.h>", options))
    through_kiln(
        nvrtc, one_compile(nvrtc, "__device__ int x;\n#include <a.h>", options), "--record", "made"
    )
    assert [path.read_text() for path in Path("made/files").iterdir()] == ["// first/a.h"]
    assert through_kiln(nvrtc, ["true"], "--record", "made")[1] == ["kiln: no compile was recorded"]


def test_a_recording_warms_an_empty_cache_without_the_original_files(start, nvrtc):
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

    other = start("--nvrtc", OTHER.library)
    assert "would hit" in other.cli("warm", "recording", status=1).stderr
    assert other.stats().compiles == 0


def test_a_recording_of_two_builds_names_all_that_are_missing_and_takes_them_all():
    libraries = [Release(name).library for name in ("12.9", "13.0")]
    for library in libraries:
        through_kiln(library, one_compile(library), "--record", "recording")
    cli("daemon", "stop")
    env = {"PYTHONPATH": str(Release("current").folder), "XDG_CACHE_HOME": Path("new").absolute()}
    env["LD_LIBRARY_PATH"] = env["CUDA_HOME"] = env["CUDA_PATH"] = ""
    refusal = cli("warm", "recording", env=env, status=1).stderr
    assert str(libraries[0].resolve()) in refusal
    named = [word for library in libraries for word in ("--nvrtc", library)]
    assert cli_json("warm", "recording", *named, env=env)["compiled"] == 2
