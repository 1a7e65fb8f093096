"""`kiln run --verify`: it finds a wrong entry, and raises no false alarm."""

import contextlib
import ctypes
import ctypes.util
import hashlib
import json
import re
import sqlite3
import sys
from pathlib import Path

import direct_nvjitlink
import pytest
from harness import EMPTY_KERNEL, GUEST_ENV, RELEASE, cli, run, wait_until, write
from kiln_run import ARCH, driver, kiln_run
from tiers import is_history

HAS_SEED = RELEASE.version >= (12, 9)
MARKED = {
    "source": "template <int> __global__ void marked() { int unused; }",
    "name": "dir/\x1bwrong.cu",
    "expressions": ["marked<7>"],
    "options": [ARCH],
}
INTERNAL = {
    "source": "namespace { __device__ int x; }\ntemplate <int> __global__ void k() { ++x; }",
    "name": "src/k.cu",
    "expressions": ["k<1>"],
    "options": [ARCH],
}


def verify(cases, *flags, **settings):
    command = driver(RELEASE.library, cases)
    printed, said, tally = kiln_run(command, "--verify", *flags, **settings)
    assert tally["fall_backs"] == 0, said
    return printed, said, (tally["verified"], tally["differences"], tally["not_compared"])


def falsify(daemon, old, new):
    """Replaces bytes in the stored entries, and seals them again so that they pass for sound."""
    zstd = ctypes.CDLL(ctypes.util.find_library("zstd"))

    def through(function, data, *level):
        out = ctypes.create_string_buffer(1 << 20)
        size = function(out, ctypes.c_size_t(len(out)), data, ctypes.c_size_t(len(data)), *level)
        assert size > 0
        return out.raw[:size]

    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.cache)) as database, database:
        rows = database.execute("SELECT id, number, bytes FROM entries JOIN sealed USING (number)")
        for entry_id, number, sealed in rows.fetchall():
            if is_history(entry_id.hex()):
                continue
            plain = through(zstd.ZSTD_decompress, sealed[5 + 32 :])
            assert old in plain and len(old) == len(new)
            packed = through(zstd.ZSTD_compress, plain.replace(old, new), 1)
            sealed = sealed[:5] + hashlib.sha256(packed).digest() + packed
            database.execute("UPDATE sealed SET bytes = ? WHERE number = ?", (sealed, number))
    daemon.start()


@pytest.mark.compat
def test_honest_answers_pass():
    where = "__device__ char {}[] = __FILE__; __device__ void f{}() {{ int unused; }}"
    for path in ("src/near.h", "inc/far.h", "pre/first.h", "here.h", "up.h"):
        write(path, where.format(*[Path(path).stem] * 2))
    write("sub/outer.h", '#include "../inc/far.h"\n#include "inner.h"')
    write("sub/inner.h", where.format("inner", "inner"))
    includes = '#include "near.h"\n#include <far.h>\n#include <../up.h>\n' + EMPTY_KERNEL
    folders = [ARCH, "-I", "inc/", f"--pre-include={Path('pre/first.h').absolute()}"]
    cases = [
        {"source": includes, "name": "src/k.cu", "options": folders},
        {"source": includes, "name": "src/k.cu", "options": [*folders, "-lineinfo"]},
        {"source": '#include "here.h"\n#include "sub/outer.h"', "name": "k.cu", "options": [ARCH]},
        {"source": '#include "d/m.h"', "headers": {"d/m.h": '#include "../here.h"'}, "options": []},
        {"source": EMPTY_KERNEL, "name": "src/k.cu", "options": [ARCH, "-dlto"]},
        {"source": EMPTY_KERNEL, "options": [ARCH, "-Xptxas=-v"]},
        {"source": '#include "m.h"\noops', "headers": {"m.h": ""}, "options": []},
    ]
    for _ in ("compiled", "hit"):
        assert verify(cases, "--root", ".")[1:] == ([], (len(cases), 0, 0))


def test_a_run_that_could_not_use_the_daemon_fails_and_an_idle_run_says_so():
    command = driver(RELEASE.library, [MARKED])
    _, said, _ = kiln_run(command, "--verify", "--server", "unix:absent.sock", status=1)
    assert "1 compile was not verified" in said[-1]
    assert "no compile was verified" in cli("run", "--verify", "--", "true").stderr


@pytest.mark.compat
def test_what_the_real_library_does_not_repeat_is_counted_and_said():
    # From the cache the second time, so with the name of a process that has gone.
    for _ in ("compiled", "hit"):
        _, said, counts = verify([INTERNAL, {**INTERNAL, "name": "k.cu"}])
        assert (counts, len(said)) == (((2, 0, 0), 0) if HAS_SEED else ((0, 0, 2), 1))


@pytest.mark.compat
def test_a_tick_of_the_clock_between_the_two_sides_is_no_difference():
    cases = [{"source": "__device__ char t[] = __DATE__ __TIME__;", "options": []}] * 4
    said = wait_until(lambda: verify(cases)[1])
    assert "could not be compared" in said[0]


@pytest.mark.parametrize(
    ("options", "old", "new", "parts"),
    [
        ([], b"never referenced", b"never mentioned!", "log"),
        ([], b".nv.constant0", b".nv.constant9", "cubin"),
        ([], b".address_size 64", b".address_size 32", "PTX"),
        (["-dlto"], b"\xed\x43\x4e\x7f", b"\xed\x43\x4e\x7e", "LTO IR"),
        ([], b"markedILi7E", b"markedILi8E", "cubin, PTX, lowered names"),
    ],
)
def test_a_wrong_entry_is_reported_and_evicted_and_never_reaches_the_program(
    start, options, old, new, parts
):
    daemon = start()
    cases = [{**MARKED, "options": [ARCH, *options]}]
    command = driver(RELEASE.library, cases)
    real = run(*command).stdout
    kiln_run(command, "--server", daemon.address)
    falsify(daemon, old, new)
    assert kiln_run(command, "--server", daemon.address)[0] != real

    printed, (line,), counts = verify(cases, "--server", daemon.address, status=1)
    assert (printed, counts) == (real, (0, 1, 0))
    assert f"wrong.cu differs from the real NVRTC's in its {parts}; it has been evicted" in line
    assert "\x1b" not in line
    assert verify(cases, "--server", daemon.address) == (real, [], (1, 0, 0))


def test_a_user_who_may_not_evict_is_given_the_operators_command(start):
    tokens = write("tokens", "user-secret\nadmin-secret admin\n")
    daemon = start("--listen", "127.0.0.1:0", "--token-file", tokens)
    command = driver(RELEASE.library, [MARKED])

    def verified(status):
        env = {**GUEST_ENV, "KILN_TOKEN": "user-secret"}
        return daemon.cli("run", "--verify", "--", *command, env=env, status=status)

    verified(0)
    falsify(daemon, b"never referenced", b"never mentioned!")
    result = verified(1)
    assert "never referenced" in json.loads(result.stdout)[0]["log"]
    assert result.stderr.endswith("kiln: --verify: 0 equal, 1 different, 0 not compared\n")
    advice = re.search(r"`kiln (cache prune --id \w+)`", result.stderr)[1]
    daemon.cli(*advice.split(), env={"KILN_TOKEN": "admin-secret"})
    verified(0)


def test_the_programs_own_failure_keeps_its_status(daemon):
    daemon.cli("run", "--verify", "--", "sh", "-c", "exit 7", env=GUEST_ENV, status=7)


def test_a_wrong_link_is_found_and_evicted(start):
    daemon = start()
    write("k.ptx", ".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry marked() {ret;}")
    command = [sys.executable, direct_nvjitlink.__file__, RELEASE.linker, f'[["{ARCH}", "k.ptx"]]']
    expected = kiln_run(command, "--server", daemon.address)[0]
    falsify(daemon, b"marked", b"forged")
    flags = ("--verify", "--server", daemon.address)
    printed, said, _ = kiln_run(command, *flags, status=1)
    assert printed == expected and "nvJitLink's in its cubin; it has been evicted" in said[0]
    assert kiln_run(command, *flags)[2]["tools"]["nvjitlink"]["compiles"] == 1
