"""No change to what nvcc depends on gives a stale hit."""

import os
import shutil
from pathlib import Path

import pytest
from harness import write
from nvcc_run import COMPILED, HIT, KERNEL, everything, nvcc, nvcc_path, value_in

pytestmark = pytest.mark.nvcc


def ptx(source="k.cu", *arguments, **settings):
    return nvcc("-ptx", source, "-o", "k.ptx", *arguments, **settings), value_in("k.ptx")


def define(path, value):
    write(path, f"#define VALUE {value}\n")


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


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ("__device__ const char* name = __FILE__;\n#define VALUE 1\n", []),
        ("#define VALUE 1 + SIZE\nconstexpr int SIZE = sizeof __FILE__;\n", []),
        ("#define VALUE 1\n", ["-lineinfo"]),
        ("#define VALUE 1\n", ["-G"]),
    ],
)
def test_a_folder_that_the_output_holds_may_not_move(header, flags):
    write("a/value.h", header)
    write("a/k.cu", f'#include "value.h"\nnamespace {{ __global__ void j() {{}} }}\n{KERNEL}')
    assert nvcc("-ptx", "a/k.cu", *flags) == COMPILED
    same = ["-ptx", "a/k.cu", *flags], ["k.ptx"]
    served = everything(["kiln", "run", "--require-hit=all", "--"], *same)
    assert b"/kiln/" not in served[2][0]
    assert "-G" in flags or served == everything([], *same)
    shutil.move("a", "bb")
    assert nvcc("-ptx", "bb/k.cu", *flags) == COMPILED


def test_line_information_holds_the_sources_time():
    write("k.cu", f"#define VALUE 1\n{KERNEL}")
    assert [nvcc("-cubin", "-lineinfo", "k.cu") for _ in range(2)] == [COMPILED, HIT]
    os.utime("k.cu", (1000, 1000))
    assert nvcc("-cubin", "-lineinfo", "k.cu") == COMPILED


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


def test_a_temporary_folder_inside_an_include_folder_hits():
    define("value.h", 1)
    for folder, expected in [("tmp1", COMPILED), ("tmp2", HIT)]:
        source = write(f"{folder}/k.cu", f"#include <value.h>\n{KERNEL}").absolute()
        toolkit = f"-I{nvcc_path().parent.parent}/include"
        assert ptx(source, f"-I{Path().absolute()}", toolkit) == (expected, 1)
        shutil.rmtree(folder)


def test_equal_headers_under_pragma_once_depend_on_their_times():
    for name in "ab":
        write(f"{name}.h", "#pragma once\n#ifdef ONE\n#define TWO\n#endif\n#define ONE\n")
        os.utime(f"{name}.h", (1000, 1000))
    choice = "#ifdef TWO\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n"
    write("k.cu", f'#include "a.h"\n#include "b.h"\n{choice}{KERNEL}')
    assert ptx() == (COMPILED, 1)
    os.utime("b.h", (2000, 2000))
    assert ptx() == (COMPILED, 2)


def test_a_prefix_map_hides_no_folder_that_the_output_holds():
    flags = ["-Xcompiler", f"-ffile-prefix-map={Path().absolute()}=."]
    for folder in "ab":
        source = write(f"{folder}/k.cu", f"constexpr int VALUE = __FILE__[2];\n{KERNEL}")
        assert ptx(source.absolute(), *flags) == (COMPILED, ord(folder))
