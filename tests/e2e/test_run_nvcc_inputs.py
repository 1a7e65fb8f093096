"""No change to what nvcc depends on gives a stale hit."""

import mmap
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import wait_until, write
from nvcc_run import COMPILED, FELL_BACK, HIT, KERNEL, define, nvcc, pausing, ptx

pytestmark = pytest.mark.nvcc


@pytest.mark.compat
def test_a_changed_header_and_a_new_shadowing_one_miss():
    write("k.cu", f"#include <deep/value.h>\n{KERNEL}")
    search = ["k.cu", "-Ifirst", "-Isecond"]
    define("second/deep/value.h", 1)
    assert ptx(*search) == (COMPILED, 1)
    define("second/deep/value.h", 2)
    assert ptx(*search) == (COMPILED, 2)
    define("first/deep/value.h", 3)
    assert ptx(*search) == (COMPILED, 3)
    define("first/deep/value.h", 4)
    assert ptx(*search) == (COMPILED, 4)
    shutil.rmtree("first")
    assert ptx(*search) == (HIT, 2)


def test_has_include_and_variables_miss():
    choice = (
        '#if __has_include("extra.h")\n#define VALUE 2\n#elif !VALUE\n#define VALUE 1\n#endif\n'
    )
    write("k.cu", choice + KERNEL)
    assert ptx() == (COMPILED, 1)
    assert ptx(env={"UNRELATED": "1"}) == (HIT, 1)
    assert ptx(env={"NVCC_APPEND_FLAGS": "-DVALUE=3"}) == (COMPILED, 3)
    write("other/extra.h", "")
    assert ptx(env={"CPATH": "other"}) == (COMPILED, 2)
    write("extra.h", "")
    assert ptx() == (COMPILED, 2)


def test_an_options_file_and_an_assemblers_file_miss():
    write("k.cu", f'asm(".incbin \\"blob\\"");\n{KERNEL}')
    for value, blob in [(1, "first blob"), (2, "first blob"), (2, "other blob")]:
        write("options", f"-DVALUE={value}")
        write("blob", blob)
        assert nvcc("-c", "k.cu", "--options-file", "options") == COMPILED
        assert blob.encode() in Path("k.o").read_bytes()


def test_another_host_compiler_on_the_path_misses():
    write("k.cu", f"#define VALUE 1\n{KERNEL}")
    path = {"PATH": f"{Path('bin').absolute()}:{os.environ['PATH']}"}
    assert ptx(env=path) == (COMPILED, 1)
    Path("bin").mkdir()
    Path("bin/gcc").symlink_to(shutil.which("g++"))
    assert ptx(env=path) == (COMPILED, 1)


@pytest.mark.parametrize("way", ["whole path", "outer folder", "variable"])
def test_a_file_that_is_also_reached_another_way_does_not_move_with_its_folder(way):
    here = Path().absolute()
    name = {"whole path": f"{here}/a/value.h", "outer folder": "a/value.h", "variable": "value.h"}
    write("k.cu", f"#include <{name[way]}>\n{KERNEL}")
    env = {"NVCC_PREPEND_FLAGS": f"-I{here}/a"} if way == "variable" else {}
    define("a/value.h", 1)
    assert ptx("k.cu", f"-I{here}", f"-I{here}/a", env=env) == (COMPILED, 1)
    shutil.copytree("a", "b")
    define("a/value.h", 2)
    assert ptx("k.cu", f"-I{here}", f"-I{here}/b", env=env) == (COMPILED, 2)


@pytest.mark.parametrize("once", ["#pragma once", "ONCE"])
def test_equal_headers_that_are_included_once_depend_on_their_times(once):
    for name in "ab":
        write(f"{name}.h", f"{once}\n#ifdef ONE\n#define TWO\n#endif\n#define ONE\n")
        os.utime(f"{name}.h", (1000, 1000))
    choice = "#ifdef TWO\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n"
    write("k.cu", f'#define ONCE _Pragma("once")\n#include "a.h"\n#include "b.h"\n{choice}{KERNEL}')
    assert ptx() == (COMPILED, 1)
    os.utime("b.h", (2000, 2000))
    assert ptx() == (COMPILED, 2)


def test_a_file_that_a_system_link_leads_to_does_not_move_with_the_source():
    system = Path("a_long_name_for_libraries").absolute()
    write("a/v/library.h", '#include "value.h"\n')
    write("a/k.cu", f"#include <library/library.h>\n{KERNEL}")
    define("a/v/value.h", 1)
    system.mkdir()
    (system / "library").symlink_to("../a/v")
    assert ptx(Path("a/k.cu").absolute(), "-isystem", system) == (COMPILED, 1)
    shutil.copytree("a", "b")
    define("a/v/value.h", 2)
    assert ptx(Path("b/k.cu").absolute(), "-isystem", system) == (COMPILED, 2)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-DVALUE=`echo $N`"], "backquotes"),
        (["-DVALUE=${N:-0}"], "not a plain variable"),
        (["-Xcompiler", "-include,value?.h"], "wildcard"),
        (["-DVALUE=$N", "-Xcompiler", "@native"], "-march=native"),
    ],
)
def test_options_that_no_key_can_hold_are_not_cached(flags, cause):
    write("k.cu", KERNEL)
    write("native", "-march=native\n")
    for value in (1, 2):
        header = define(f"value{value}.h", value)
        (counted, line), stored = ptx("k.cu", *flags, env={"N": str(value)})
        assert (counted, stored) == (FELL_BACK, value) and cause in line
        header.unlink()


def test_a_variable_that_tracing_changes_is_expanded_as_the_caller_set_it():
    write("k.cu", f"#include <value.h>\n{KERNEL}")
    folder = str(define("temporary/value.h", 1).parent.absolute())
    (counted, _), stored = ptx("k.cu", "-Xcompiler", "-I$TMPDIR", env={"TMPDIR": folder})
    assert (counted, stored) == (FELL_BACK, 1)


def test_a_write_through_mmap_during_the_compile_is_not_stored():
    write("k.cu", f'#include "value.h"\n{KERNEL}')
    env = pausing("cicc")
    with define("value.h", 1).open("r+b") as file, mmap.mmap(file.fileno(), 0) as view:
        view[14:15] = b"1"
        with ThreadPoolExecutor() as pool:
            first = pool.submit(ptx, env=env)
            wait_until(Path("paused").exists)
            view[14:15] = b"2"
            write("resume", "")
        assert first.result()[1] == 1
        assert ptx(env=env) == (COMPILED, 2)
