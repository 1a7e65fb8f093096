"""After an edit, nvcc, GCC and clang give under Kiln what they give without it.

A chain of edits shares one program, so that each compile is the "after" of one edit and the
"before" of the next. Files that no edit has touched for a while have their digests remembered.
"""

import contextlib
import mmap
import os
import random
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import run, write
from kiln_run import counts, kiln_run
from nvcc_run import FELL_BACK, HIT, SMALL, nvcc_path
from rerun import seeds

pytestmark = pytest.mark.nvcc

HEADERS = ["beside", "kept_times", "in_memory", "on_disk", "shadowed", "linked", "hard", "found"]
MACROS = [
    *(name.upper() for name in HEADERS),
    *["MAYBE", "LIBRARY", "NEXT", "TWIN", "PLACE", "HOME"],
    *["FLAG", "OPTIONS", "RESPONSE", "APPENDED", "SHELL"],
]
# How the code depends on the source's folder. The depfile always does.
PLACES = [
    "#define PLACE 0\n",
    "#define PLACE sizeof __FILE__\n",
    "constexpr __attribute__((device)) int length(const char* f = __builtin_FILE()) {\n"
    "  int n = 0; while (f[n]) ++n; return n;\n}\n"
    "template <int N> struct Constant { enum { value = N }; };\n"
    "#define PLACE Constant<length()>::value\n",
]
TWIN = "#ifdef TWIN\n#undef TWIN\n#define TWIN 2\n#else\n#define TWIN 1\n#endif\n"
ONCE = ["#pragma once\n", '_Pragma("once")\n', "#  pragma   once\n"]
# GCC calls a header below this folder by its real path, which is shorter.
SYSTEM = "third_party_libraries"


class Program:
    """A kernel that stores one value for each way in which an input can reach nvcc."""

    tool = "nvcc"

    def __init__(self, seed, memory_folder, resources):
        self.random = random.Random(seed)
        self.last_value = 100_000
        self.here = Path().absolute()
        self.folder = self.here / "src"
        self.memory_folder = memory_folder
        self.flags = ["-cubin" if self.random.random() < 1 / 8 else "-ptx", *SMALL]
        self.env = {}
        self.views = {}
        for path in (memory_folder / "in_memory.h", Path("include/on_disk.h")):
            with self.define(path).open("r+b") as file:
                self.views[path.stem] = resources.enter_context(mmap.mmap(file.fileno(), 0))
        for name in ("kept_times", "shadowed"):
            self.define(f"include/{name}.h")
        os.link(self.define("include/hard.h"), "other_name")
        write("include/place.h", self.random.choice(PLACES))
        write("one/next.h", "#define NEXT 1\n#if __has_include_next(<next.h>)\n#undef NEXT\n"
              "#define NEXT 2\n#endif\n")  # fmt: skip
        Path("two").symlink_to("one")
        twin = self.random.choice(ONCE) + TWIN
        for name in "abc":
            os.utime(write(f"include/twin_{name}.h", twin), (1000, 1000))
        Path(SYSTEM).mkdir()
        for edit in FIRST_EDITS:
            edit(self)

    def value(self):
        """A number of six digits that the program has not held before."""
        self.last_value += self.random.randint(1, 99)
        return self.last_value

    def definition(self, name):
        return f"#define {name.upper()} {self.value()}\n"

    def define(self, path):
        return write(path, self.definition(Path(path).stem))

    def command(self):
        folders = ["first", "include", self.memory_folder, "one", "two"]
        return [
            *[nvcc_path(), *self.flags, self.folder / "k.cu", "-o", "k.out", "-MD"],
            *[*(f"-I{folder}" for folder in folders), "-isystem", self.here / SYSTEM],
            *[self.flag, "--options-file", "options", "-DSHELL=$KERNEL_VALUE"],
            *["-Xcompiler", "@response", "-Xcompiler", "-I,~/include"],
        ]

    def edit_constant(self):
        names = [*HEADERS, "place", "next", "home", "library/library"]
        names += [f"twin_{name}" for name in "abc"]
        lines = [f'#include "{name}.h"' for name in names]
        lines += ['#if __has_include("maybe.h")', "#define MAYBE 1", "#else", "#define MAYBE 2"]
        lines += ["#endif", 'extern "C" __attribute__((global)) void k(int* p) {']
        lines += [f"  p[{n}] = {each};" for n, each in enumerate([self.value(), *MACROS])]
        write(self.folder / "k.cu", "\n".join([*lines, "}\n"]))

    def edit_header(self):
        self.define(self.folder / "beside.h")

    def edit_keeping_size_and_times(self):
        before = os.stat("include/kept_times.h")
        self.define("include/kept_times.h")
        os.utime("include/kept_times.h", ns=(before.st_atime_ns, before.st_mtime_ns))

    def edit_through_mmap_in_memory(self):
        self.views["in_memory"][:] = self.definition("in_memory").encode()

    def edit_through_mmap_on_disk(self):
        self.views["on_disk"][:] = self.definition("on_disk").encode()

    def edit_through_hard_link(self):
        write("other_name", self.definition("hard"))

    def toggle_shadowing_header(self):
        shadows = [path for path in self.shadows() if path.exists()]
        if shadows:
            shadows[0].unlink()
        else:
            self.define(self.random.choice(self.shadows()))

    def shadows(self):
        return [self.folder / "shadowed.h", Path("first/shadowed.h")]

    def toggle_has_include(self):
        path = Path("include/maybe.h")
        path.unlink() if path.exists() else write(path, "")

    def retarget_header_link(self):
        relink("include/linked.h", self.define(self.here / f"v{self.value()}/linked.h"))

    def retarget_system_link(self):
        version = self.here / f"v{self.value()}"
        write(version / "library.h", '#include "detail.h"\n')
        write(version / "detail.h", self.definition("library"))
        relink(f"{SYSTEM}/library", version)

    def toggle_equal_folders(self):
        if Path("two").is_symlink():
            Path("two").unlink()
            shutil.copytree("one", "two")
        else:
            shutil.rmtree("two")
            Path("two").symlink_to("one")

    def touch_twin(self):
        twins = sorted(Path("include").glob("twin_?.h"))
        touched = [path for path in twins if path.stat().st_mtime != 1000]
        seconds = 1000 if touched else 2000
        os.utime(touched[0] if touched else self.random.choice(twins), (seconds, seconds))

    def move_folder(self):
        self.folder = self.folder.rename(self.folder.with_name(self.folder.name + "x"))

    def edit_flag(self):
        self.flag = f"-DFLAG={self.value()}"

    def edit_options_file(self):
        write("options", f"-DOPTIONS={self.value()}\n")

    def edit_response_file(self):
        write("response", f"-DRESPONSE={self.value()}\n")

    def edit_nvcc_variable(self):
        self.env["NVCC_APPEND_FLAGS"] = f"-DAPPENDED={self.value()}"

    def edit_gcc_variable(self):
        self.env["CPATH"] = str(self.define(f"v{self.value()}/found.h").parent)

    def edit_shell_variable(self):
        self.env["KERNEL_VALUE"] = str(self.value())

    def edit_home(self):
        self.env["HOME"] = str(
            self.define(self.here / f"v{self.value()}/include/home.h").parents[1]
        )


class GccProgram(Program):
    """The same source for a host compiler, which takes on its command line what only nvcc reads."""

    tool, compiler = "cxx", "g++"

    def command(self):
        folders = ["first", "include", self.memory_folder, "one", "two"]
        return [
            *[self.compiler, "-S", "-w", "-xc++", self.folder / "k.cu", "-o", "k.out", "-MD"],
            *[*(f"-I{folder}" for folder in folders), "-isystem", self.here / SYSTEM],
            *[self.flag, "@options", f"-DSHELL={self.env['KERNEL_VALUE']}", "@response"],
            *[f"-I{self.env['HOME']}/include", self.env["NVCC_APPEND_FLAGS"]],
        ]


class ClangProgram(GccProgram):
    compiler = "clang++"

    def touch_twin(self):
        """clang takes two headers for the same if they are one file, whatever their times."""
        twin, other = Path("include/twin_b.h"), Path("include/twin_a.h")
        were_one = twin.samefile(other)
        twin.unlink()
        shutil.copy2(other, twin) if were_one else os.link(other, twin)
        Path("include/twin_c.h").write_text("")


# These also make the program's first version.
FIRST_EDITS = [
    Program.edit_constant,
    Program.edit_header,
    Program.retarget_header_link,
    Program.retarget_system_link,
    Program.edit_flag,
    Program.edit_options_file,
    Program.edit_response_file,
    Program.edit_nvcc_variable,
    Program.edit_gcc_variable,
    Program.edit_shell_variable,
    Program.edit_home,
]
EDITS = [
    *FIRST_EDITS,
    Program.edit_keeping_size_and_times,
    Program.edit_through_mmap_in_memory,
    Program.edit_through_mmap_on_disk,
    Program.edit_through_hard_link,
    Program.toggle_shadowing_header,
    Program.toggle_has_include,
    Program.toggle_equal_folders,
    Program.touch_twin,
    Program.move_folder,
]
# Each seed is one edit, and a whole chain makes each kind of edit twice.
CHAIN_LENGTH = 2 * len(EDITS)
SEEDS = seeds(quick=CHAIN_LENGTH)
CHAINS = [SEEDS[start : start + CHAIN_LENGTH] for start in range(0, len(SEEDS), CHAIN_LENGTH)]


def relink(link, target):
    Path(link).unlink(missing_ok=True)
    Path(link).symlink_to(target)


def take_outputs():
    outputs = [Path("k.out"), Path("k.d")]
    written = [path.read_bytes() for path in outputs]
    for path in outputs:
        path.unlink()
    return written


def compile_plainly(program):
    run(*program.command(), env=program.env)
    return take_outputs()


def compile_under_kiln(program):
    _, said, tally = kiln_run(program.command(), env=program.env)
    assert counts(tally, program.tool) != FELL_BACK, said
    return take_outputs(), counts(tally, program.tool)


@pytest.mark.parametrize("chain", CHAINS, ids=lambda chain: f"seed{chain[0]}")
@pytest.mark.parametrize("kind", [Program, GccProgram, ClangProgram])
def test_after_each_edit_kiln_gives_what_the_compiler_gives(kind, chain):
    with contextlib.ExitStack() as resources:
        memory_folder = Path(resources.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        program = kind(chain[0], memory_folder, resources)
        before = compile_plainly(program)
        assert compile_under_kiln(program)[0] == before
        differences = []
        for edit in program.random.sample(2 * EDITS, len(chain)):
            getattr(program, edit.__name__)()
            after = compile_plainly(program)
            assert after != before, f"{edit.__name__} changed nothing"
            if compile_under_kiln(program)[0] != after:
                differences.append(edit.__name__)
            else:
                assert compile_under_kiln(program) == (after, HIT), f"after {edit.__name__}"
            before = after
    print(f"{len(chain)} edits, {len(differences)} differences")
    assert differences == []
