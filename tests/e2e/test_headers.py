"""Headers on the caller's disk: never a stale hit, and nothing sent that should not be."""

import hashlib
import itertools
import os
import queue
import shutil
import subprocess
import time
from pathlib import Path

import grpc
import pytest
from harness import (
    BUILD,
    DATA,
    EMPTY_KERNEL,
    ENDLESS,
    RELEASE,
    Daemon,
    code_of,
    hiding,
    in_parallel,
    proto,
    request,
    require_programs,
    run,
    slow,
    value_of,
    wait_until,
    write,
)

pytestmark = pytest.mark.compat
pb = proto()
USE = "__constant__ int value = VALUE;\n"
_unique = itertools.count()


def source(text, path="k.cu"):
    """No two tests share a source, so none hits another's entries."""
    return write(path, f"{text}\n{USE}// {next(_unique)}\n")


def seen(daemon, *flags, file="k.cu"):
    result = daemon.result(file, *flags)
    return int(result["artifact"]["constants"]["value"]), result["origin"] != "COMPILED"


def test_an_edit_misses_even_with_size_and_mtime_kept(daemon):
    source('#include "a.h"')
    header = write("a.h", "#define VALUE 1")
    # Only a file that has settled has its digest remembered.
    wait_until(lambda: time.time() - header.stat().st_ctime > 3.1)
    assert [seen(daemon), seen(daemon)] == [(1, False), (1, True)]
    assert Path(os.environ["KILN_RUNTIME_DIR"], "digests-2").exists()
    before = header.stat()
    with header.open("r+") as file:
        file.write("#define VALUE 2")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert seen(daemon) == (2, False)
    write("a.h", "#define VALUE 1")
    assert seen(daemon) == (1, True)


def test_a_header_beside_the_source_wins_over_one_under_an_include_folder(daemon):
    source('#include "v.h"', "src/k.cu")
    write("src/v.h", "#define VALUE 1")
    write("inc/v.h", "#define VALUE 2")
    for flags in ((), ("--option=-lineinfo",), ("--strict", "--option=-arch=sm_80")):
        assert seen(daemon, "-Iinc", *flags, file="src/k.cu") == (1, False)


@pytest.mark.parametrize("options", [[], ["-lineinfo"]])
def test_in_memory_headers_find_each_other_by_relative_paths(daemon, options):
    headers = [
        {"name": "d/a.h", "text": '#include "b.h"'},
        {"name": "d/b.h", "text": "#define VALUE 6"},
    ]
    program = {"name": "src/k.cu", "working_directory": "/project", "headers": headers}
    result = daemon.compile('#include "d/a.h"\n' + USE, program={**program, "options": options})
    assert value_of(result) == 6


def test_an_edit_behind_a_network_file_systems_back_misses(daemon, folder):
    """FUSE stands for NFS: the kernel keeps a file's times, here for an hour."""
    header = write("server/a.h", "#define VALUE 1")
    Path("mount").mkdir()
    mount = ["bindfs", "-o", "attr_timeout=3600,entry_timeout=3600", "server", "mount"]
    require_programs("bindfs", "fusermount")
    if run(*mount, status=None).returncode != 0:
        pytest.skip("FUSE cannot be mounted here")
    try:
        source("#include <a.h>")
        wait_until(lambda: time.time() - header.stat().st_ctime > 3.1)
        assert [seen(daemon, "-Imount") for _ in range(2)] == [(1, False), (1, True)]
        header.write_text("#define VALUE 2")
        assert seen(daemon, "-Imount") == (2, False)
    finally:
        run("fusermount", "-u", "mount")


def test_names_that_could_be_pasted_into_the_clock_are_cached_unless_they_are(daemon):
    paste = "#define CAT(a, b, c) a##b##c\n"
    source("#define PRIVATE(name) __##name\nconstexpr int TIME = 4, VALUE = TIME;")
    assert [seen(daemon), seen(daemon)] == [(4, False), (4, True)]
    for use in ("__DATE__", "CAT(__, DATE, __)", "CAT(__, TIME, __)"):
        source(f"{paste}constexpr int VALUE = {use}[1];")
        for _ in range(2):
            result = daemon.result("k.cu")
            assert result["origin"] == "COMPILED" and result["not_cached_reason"]
        assert result["not_cached_reason"] in daemon.cli("explain", "k.cu", "-t", "sm_80").stdout
        assert result["not_cached_reason"] in daemon.log()


def test_a_header_reached_through_a_macro_is_tracked(daemon):
    source("#define NAME <deep/a.h>\n#include NAME")
    write("inc/deep/a.h", '#include "../b.h"')
    for value in (1, 2):
        write("inc/b.h", f"#define VALUE {value}")
        assert seen(daemon, "-Iinc") == (value, False)


def test_has_include_is_tracked_both_ways(daemon):
    source('#if __has_include("maybe.h")\n#define VALUE 1\n#else\n#define VALUE 2\n#endif')
    assert seen(daemon) == (2, False)
    write("maybe.h", "")
    assert seen(daemon) == (1, False)
    os.remove("maybe.h")
    assert seen(daemon) == (2, True)


def test_a_shadowing_header_misses_and_an_unrelated_one_hits(daemon):
    source("#include <a.h>")
    write("second/a.h", "#define VALUE 1")
    flags = ["-Ifirst", "--option=-isystem", "--option=second"]
    assert seen(daemon, *flags) == (1, False)
    write("first/unrelated.h", "")
    assert seen(daemon, *flags) == (1, True)
    write("first/a.h", "#define VALUE 2")
    assert seen(daemon, *flags) == (2, False)


def test_a_missing_header_is_found_once_it_is_there(daemon):
    source('#include "late.h"')
    error = daemon.result("k.cu", status=1)["error"]
    assert (error["code"], error["names"], error["line"]) == ("HEADER_NOT_FOUND", ["late.h"], 1)
    write("late.h", "#define VALUE 3")
    assert seen(daemon) == (3, False)


def test_the_same_tree_elsewhere_hits_and_diagnostics_show_its_own_paths(daemon):
    source('#include "near.h"\n#include <far.h>', "one/src/k.cu")
    write("one/src/near.h", "__device__ void f() { int unused; }")
    write("one/inc/far.h", "__device__ void g() { int unused; }")
    write("one/pre/first.h", "#define VALUE 4")
    shutil.copytree("one", "two")
    for tree, origin in (("one", "COMPILED"), ("two", "MEMORY")):
        result = daemon.result(
            f"{tree}/src/k.cu", f"-I{tree}/inc", f"--option=-include {tree}/pre/first.h"
        )
        assert result["origin"] == origin
        assert [d["file"] for d in result["diagnostics"]] == [
            f"{tree}/src/near.h",
            f"{tree}/inc/far.h",
        ]


def test_lineinfo_keeps_and_keys_the_real_paths(daemon, folder):
    for tree in ("one", "two"):
        write(f"{tree}/k.cu", "#include <f.h>\n__global__ void k(int* p) { f(p); }")
        write(f"{tree}/inc/f.h", "__device__ inline void f(int* p) { *p = 1; }")
        result = daemon.result(
            f"{tree}/k.cu", f"-I{tree}/inc", "--option=-lineinfo", "-o", "k.cubin"
        )
        assert result["origin"] == "COMPILED"
        assert str(folder / tree / "inc").encode() in Path("k.cubin").read_bytes()
    flags = ["two/k.cu", "-Itwo/inc", "--option=-lineinfo"]
    assert daemon.result(*flags)["origin"] == "MEMORY"
    os.utime("two/inc/f.h", (1, 1))
    assert daemon.result(*flags)["origin"] == "COMPILED"


def test_pragma_once_follows_the_file_and_not_its_content(daemon):
    source('#include "a/h.h"\n#include "b/h.h"')
    header = "#pragma once\n#ifdef VALUE\n#undef VALUE\n#define VALUE 2\n"
    header += "#else\n#define VALUE 1\n#endif\n"
    write("a/h.h", header)
    write("b/h.h", header)
    assert seen(daemon) == (2, False)
    os.remove("b/h.h")
    os.symlink("../a/h.h", "b/h.h")
    assert seen(daemon) == (1, False)


def test_in_memory_headers_find_their_siblings(daemon):
    headers = {
        "d/a.h": '#include "b.h"\n#include "../m.h"',
        "d/b.h": "#define VALUE M",
        "m.h": "#pragma once\nconstexpr int M = 5;",
    }
    program = {"headers": [{"name": name, "text": text} for name, text in headers.items()]}
    text = f'#include "m.h"\n#include "./m.h"\n#include <d/a.h>\n{USE}'
    assert value_of(daemon.compile(text, program=program)) == 5


@pytest.mark.parametrize(
    "line",
    [
        '#include "../x/a.h"',
        '#include "../x/no.h"',
        '#if __has_include("../x/a.h")\n#endif',
        '#include ".a.h"',
    ],
)
def test_a_look_up_outside_the_roots_is_its_own_error(daemon, line):
    source(line, "src/k.cu")
    for path in ("x/a.h", "src/.a.h"):
        write(path, "secret_text")
    printed = daemon.cli("compile", "src/k.cu", "-t", "sm_80", status=1).stderr
    assert (
        "HEADER_OUTSIDE_ROOTS" in printed and "--root" in printed and "secret_text" not in printed
    )


def test_a_root_or_the_repository_lets_it_through(daemon):
    source('#include "../x/a.h"', "src/k.cu")
    write("x/a.h", "#define VALUE 6")
    assert seen(daemon, "--root", "x", file="src/k.cu") == (6, False)
    daemon.result("src/k.cu", status=1)
    os.mkdir(".git")
    assert seen(daemon, file="src/k.cu") == (6, True)


def test_contents_are_sent_once(daemon):
    write("a.h", "#define VALUE 7\n// " + "x" * 50000)
    write("unread.h", "y" * 50000)
    before = daemon.stats().header_bytes_received
    for _ in range(3):
        source('#include "a.h"')
        assert seen(daemon) == (7, False)
    assert daemon.stats().header_bytes_received - before == Path("a.h").stat().st_size


def test_concurrent_callers_with_different_headers_get_their_own_binaries(daemon):
    text = slow(0).replace("value", "other") + source('#include "a.h"').read_text()
    for caller in range(6):
        write(f"{caller}/k.cu", text)
        write(f"{caller}/a.h", f"#define VALUE {caller % 3}")
    assert in_parallel(6, lambda caller: seen(daemon, file=f"{caller}/k.cu")[0]) == [0, 1, 2] * 2


def test_a_waiter_does_not_inherit_a_time_out_that_anothers_header_caused(start):
    daemon, text = start("--compile-timeout", "3s"), source('#include "a.h"').read_text()
    for caller, header in enumerate((ENDLESS, "#define VALUE 1")):
        write(f"{caller}/k.cu", text)
        write(f"{caller}/a.h", header)

    def ask(caller):
        wait_until(lambda: daemon.stats().running >= caller)
        return daemon.result(f"{caller}/k.cu", status=None).get("error", {}).get("code")

    assert in_parallel(2, ask) == ["COMPILE_TIMED_OUT", None]


class SilentCaller:
    """Leads the compile of k.cu, and stops at the daemon's first question."""

    def __init__(self, daemon):
        self.outbox = queue.Queue()
        program = {"name": "k.cu", "working_directory": os.getcwd()}
        self.outbox.put(
            pb.ClientMessage(compile=request(Path("k.cu").read_text(), program=program))
        )
        self.stream = daemon.stub.WithFiles(iter(self.outbox.get, None))
        assert next(self.stream).files.paths


@pytest.mark.parametrize("fate", ["dies", "hangs"])
def test_waiters_take_over_from_the_caller_who_supplies_the_headers(start, fate):
    daemon = start("--file-timeout", "2s" if fate == "hangs" else "60s")
    source('#include "a.h"')
    write("a.h", "#define VALUE 8")
    first = SilentCaller(daemon)
    command = [BUILD / "bin/kiln", "compile", "k.cu", "-t", "sm_80", "--server", daemon.address]
    others = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(15)]
    if fate == "dies":
        # The leader, the waiters, and the question itself.
        wait_until(lambda: daemon.stats().calls == 17)
        first.stream.cancel()
    assert [other.wait(60) for other in others] == [0] * 15
    assert (daemon.stats().compiles, daemon.stats().failed_compiles) == (1, 0)
    assert seen(daemon) == (8, True)
    first.outbox.put(None)


def test_content_must_match_its_digest(daemon):
    source('#include "a.h"')
    honest = write("a.h", "#define VALUE 9 // not sent before").read_bytes()
    liar = SilentCaller(daemon)
    state = {
        "kind": "PRESENT",
        "sha256": hashlib.sha256(honest).digest(),
        "content": b"#define VALUE 0",
    }
    for _ in ("the state", "the content"):
        liar.outbox.put(pb.ClientMessage(files={"files": [state]}))
    liar.outbox.put(None)
    with pytest.raises(grpc.RpcError, match="digest"):
        list(liar.stream)
    assert seen(daemon) == (9, False)


def test_a_request_cannot_read_or_detect_the_daemons_files(daemon, folder):
    secret = write(folder / "secret.h", "secret_text")
    climb = "../" * 12
    for path in (
        secret,
        f"{climb}{secret}",
        f"/kiln/cuda/0/{climb}{secret}",
        f"/proc/self/root{secret}",
    ):
        for spelt in (f'"{path}"', f"<{path}>"):
            assert code_of(daemon.compile(f"#include {spelt}")) == "HEADER_NOT_FOUND"
            assert (
                code_of(daemon.compile(f"#if __has_include({spelt})\n#error seen\n#endif")) is None
            )
    for options in ([f"-I{folder}"], [f"-I{folder}", "-lineinfo"], [f"--pre-include={secret}"]):
        result = daemon.compile(
            "#include <secret.h>", program={"options": options, "working_directory": str(folder)}
        )
        assert code_of(result) == "HEADER_NOT_FOUND"
    quoted = daemon.compile(f'#line 1 "{secret}"\noops', program={"name": str(secret)})
    assert code_of(quoted) == "COMPILE_FAILED" and "secret_text" not in str(quoted)


def test_workers_are_confined_and_the_log_says_how(daemon):
    daemon.compile(EMPTY_KERNEL + "// confined")
    sandbox = daemon.stats().sandbox
    assert sandbox in daemon.log()
    if "seccomp" not in sandbox:
        pytest.skip("this kernel has no seccomp filters")
    assert "Seccomp:\t2" in Path(f"/proc/{daemon.workers()[0]}/status").read_text()


@pytest.mark.skipif(RELEASE.version != (13, 0), reason="CUTLASS suits only some releases of CCCL")
def test_cub_and_cute_compile_through_a_daemon_that_cannot_see_them(daemon, cutlass, folder):
    folders = daemon.json("targets")["toolchains"][0]["include_folders"]
    shutil.copytree(folders[-1], "hidden/cccl", ignore=shutil.ignore_patterns("*.so*"))
    shutil.copytree(cutlass, "hidden/cutlass")
    write("hidden/cub.cu", "#include <cub/block/block_scan.cuh>\n" + EMPTY_KERNEL)
    shutil.copy(DATA / "cute_gemm.cu", "hidden")
    flags = ["-Ihidden/cccl", "-Ihidden/cutlass", "-DALPHA=1", "--option=-default-device"]
    with Daemon(prefix=hiding(folder / "hidden")) as blind:
        for file in ("hidden/cub.cu", "hidden/cute_gemm.cu"):
            assert [blind.result(file, *flags)["origin"] for _ in range(2)] == [
                "COMPILED",
                "MEMORY",
            ]
        assert blind.stats().header_bytes_received > 3000000
