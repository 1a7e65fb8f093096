"""A path that reaches nvcc's result is in the key, but for generated source and --base-dir."""

import os
import shutil
from pathlib import Path

import pytest
from harness import run, write
from kiln_run import counts, kiln_run
from nvcc_run import COMPILED, HIT, KERNEL, SMALL, define, everything, nvcc, nvcc_path, ptx

pytestmark = pytest.mark.nvcc

UNDER_KILN = ["kiln", "run", "--"]
ONLY_A_HIT = ["kiln", "run", "--require-hit=all", "--"]
UNNAMED = "namespace { __attribute__((global)) void j() {} }\n"
FILE_NAME = "__attribute__((device)) const char* name = __FILE__;\n"
CALLERS_FILE = """
constexpr __attribute__((device)) int first(const char* file = __builtin_FILE()) { return *file; }
template <int N> struct Constant { enum { value = N }; };
"""


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (FILE_NAME, []),
        ("#undef VALUE\n#define VALUE sizeof __FILE__\n", []),
        ("#include <library.h>\n#undef VALUE\n#define VALUE Constant<first()>::value\n", []),
        ('#warning "see a/k.cu"\n', []),
        (UNNAMED, []),
        ("", ["-lineinfo"]),
        ("", ["-G"]),
    ],
)
def test_a_result_that_depends_on_its_folder_is_nvccs_own_after_a_move(source, flags):
    write("library/library.h", CALLERS_FILE)
    write("a/k.cu", source + KERNEL)
    flags = ["-ptx", *SMALL, "-DVALUE=1", "-Ilibrary", *flags]
    assert nvcc("a/k.cu", *flags) == COMPILED
    assert nvcc("a/k.cu", *flags) == HIT
    shutil.move("a", "bb")
    moved = ["bb/k.cu", *flags], ["k.ptx"]
    assert everything(UNDER_KILN, *moved) == everything([], *moved)


def test_a_source_with_libcu_plus_plus_hits_after_a_move():
    headers = "#include <cuda/std/source_location>\n#include <cuda/std/utility>\n"
    write("a/k.cu", f"{headers}#define VALUE 1\n{KERNEL}")
    assert nvcc("-cubin", "a/k.cu") == COMPILED
    shutil.move("a", "b")
    assert nvcc("-cubin", "b/k.cu") == HIT


def test_line_information_holds_the_sources_time():
    write("k.cu", f"#define VALUE 1\n{KERNEL}")
    assert [nvcc("-cubin", *SMALL, "-lineinfo", "k.cu") for _ in range(2)] == [COMPILED, HIT]
    os.utime("k.cu", (1000, 1000))
    assert nvcc("-cubin", *SMALL, "-lineinfo", "k.cu") == COMPILED


def test_a_prefix_map_hides_no_folder_that_the_output_holds():
    flags = ["-Xcompiler", f"-ffile-prefix-map={Path().absolute()}=."]
    for folder in "ab":
        source = write(f"{folder}/k.cu", f"constexpr int VALUE = __FILE__[2];\n{KERNEL}")
        assert ptx(source.absolute(), *flags) == (COMPILED, ord(folder))


def test_a_temporary_folder_inside_an_include_folder_hits():
    define("value.h", 1)
    for folder, expected in [("tmp1", COMPILED), ("tmp2", HIT)]:
        source = write(f"{folder}/k.cu", f"#include <value.h>\n{KERNEL}").absolute()
        toolkit = f"-I{nvcc_path().parent.parent}/include"
        assert ptx(source, f"-I{Path().absolute()}", toolkit) == (expected, 1)
        shutil.rmtree(folder)


def test_equal_sources_link_whether_they_are_in_two_folders_or_one():
    objects = {"a.o": "a/k.cu", "b.o": "b/k.cu", "again.o": "a/k.cu"}
    for expected in (COMPILED, HIT):
        for name, source in objects.items():
            assert nvcc("-dc", write(source, UNNAMED), "-o", name) == expected
    run(nvcc_path(), "-dlink", *objects, "-o", "linked.o")


@pytest.mark.parametrize(
    ("compile_it", "second"),
    [
        ('cp k.cu $d; touch -d @$$ $d/k.cu; cd $(mktemp -d -p .); "$@" $d/k.cu', HIT),
        ('cp k.cu $d; touch -d @$$ $d/k.cu; cd $d; "$@" k.cu', HIT),
        ('mkdir $d/src; cp k.cu $d/src; "$@" $d/src/k.cu', COMPILED),
        ('cp k.cu $d; "$@" -rdc=true $d/k.cu', COMPILED),
    ],
)
def test_where_generated_source_is_causes_no_miss(compile_it, second):
    write("k.cu", f"#define VALUE 1\n{FILE_NAME}{UNNAMED}{KERNEL}")
    # A folder's time comes from a clock that ticks, and must be later than the start of the run.
    command = ["sh", "-ec", f"sleep 0.05; d=$(mktemp -d); {compile_it}", "sh"]
    command += [nvcc_path(), "-cubin", "-lineinfo", *SMALL]
    Path("tmp").mkdir()
    env = {"TMPDIR": str(Path("tmp").absolute())}
    assert [counts(kiln_run(command, env=env)[2], "nvcc") for _ in range(2)] == [COMPILED, second]


@pytest.mark.compat
@pytest.mark.parametrize(
    ("flags", "directory"),
    [(["-cubin", "-lineinfo", *SMALL], "src"), (["-dc", "-g", "-G"], "build")],
)
def test_with_base_dir_another_checkout_hits_and_gets_its_own_depfile(flags, directory):
    for name, expected in [("first", COMPILED), ("second checkout", HIT)]:
        root = Path(name).absolute()
        write(root / "include/name.h", FILE_NAME)
        define(root / "src/value.h", 1)
        source = write(root / "src/k.cu", f'#include "value.h"\n#include <name.h>\n{KERNEL}')
        os.utime(source, (len(name), len(name)))
        options = write(root / "build/includes.rsp", f'-I"{root}/include"\n')
        arguments = [*flags, source, "--options-file", options, "-MD", "-MP", "-o", "k.out"]
        here = root / directory
        assert nvcc(*arguments, flags=["--base-dir", root], cwd=here) == expected
        assert str(Path().absolute()).encode() not in (here / "k.out").read_bytes()
        served = (here / "k.d").read_text()
        run(nvcc_path(), *arguments, cwd=here)
        assert served == (here / "k.d").read_text()
    define(root / "src/value.h", 2)
    assert nvcc(*arguments, flags=["--base-dir", root], cwd=here) == COMPILED
