"""NVRTC's results have the program's own paths, and hit from other folders wherever they can."""

import itertools
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from harness import EMPTY_KERNEL, RELEASE, ROOT, run, write
from kiln_run import ARCH, counts, driver, kiln_run

pytestmark = pytest.mark.compat

# Each is the text of a header that gives its path, or something computed from it, to the kernel.
USES = {
    "macro": "__device__ char where[] = __FILE__;\n__device__ void use(int* x) { *x = where[*x]; }",
    "assert": "__device__ void use(int* x) { assert(*x > 0); }",
    "length": "__device__ void use(int* x) { *x = sizeof(__FILE__); }",
    "builtin": "constexpr __device__ int len(const char* s) { return *s ? 1 + len(s + 1) : 0; }"
    "__device__ void use(int* x) { constexpr int n = len(__builtin_FILE()); *x = n; }",
    "pasted": "#define J(a, b) a##b\n__device__ void use(int* x) { *x = sizeof(J(__FI, LE__)); }",
    "pieces": "#define J(a, b, c, d) a##b##c##d\n"
    "__device__ void use(int* x) { *x = sizeof(J(__F, I, L, E__)); }",
}
UNUSED_ASSERT = "__device__ void use(int* x) { *x = 1; }\ninline __device__ void f() { assert(0); }"
KERNEL = '#include "use.h"\nextern "C" __global__ void k(int* x) { use(x); }\n'


def tree(folder, header):
    write(f"{folder}/inc/use.h", header)
    return write(f"{folder}/src/k.cu", KERNEL).parent.parent.absolute()


def compile_in(folder, *options):
    case = {"source": KERNEL, "name": f"{folder}/src/k.cu"}
    return {**case, "options": [ARCH, f"-I{folder}/inc", *options]}


def served(daemon, command, *flags, **settings):
    printed, _, tally = kiln_run(command, "--server", daemon.address, *flags, **settings)
    return printed, counts(tally, "nvrtc")


def test_a_path_that_reaches_the_output_is_the_programs_own(daemon):
    folders = [tree(f"{use}/{name}", USES[use]) for use in USES for name in ("a", "longer")]
    # The same folder as the program may also spell it.
    folders.append("./assert/../assert/a")
    command = driver(RELEASE.library, [compile_in(folder) for folder in folders])
    plain = run(*command).stdout
    assert served(daemon, command) == (plain, (len(folders), 0, 0))
    assert served(daemon, command, "--verify") == (plain, (0, len(folders), 0))


def test_a_header_in_a_folder_with_a_librarys_name_gets_its_own_path(daemon):
    cases = []
    for library, name in itertools.product(("cub", "cutlass"), ("a", "longer")):
        folder = tree(f"{library}-{name}", f'#include "{library}/mine.h"')
        write(folder / f"inc/{library}/mine.h", USES["length"])
        cases.append(compile_in(folder))
    command = driver(RELEASE.library, cases)
    assert served(daemon, command)[0] == run(*command).stdout


def test_an_assertion_that_leaves_no_trace_does_not_tie_a_tree_to_its_folder(daemon):
    command = driver(RELEASE.library, [compile_in(tree(name, UNUSED_ASSERT)) for name in "ab"])
    assert served(daemon, command, "--verify") == (run(*command).stdout, (1, 1, 0))


def test_kiln_compile_gives_paths_as_they_were_typed(daemon):
    for name in "ab":
        tree(name, USES["assert"] + "\n__device__ void f() { int unused; }")
        write(f"{name}/src/near.h", "__device__ char beside[] = __FILE__;")
        write(f"{name}/src/k.cu", f'#include "near.h"\n{KERNEL}__device__ char own[] = __FILE__;')
        flags = [f"./{name}/src/k.cu", f"-I{name}/inc/"]
        assert daemon.json("explain", *flags, "-t", "sm_80")["explanations"][0]["cached"] is False
        for origin in ("COMPILED", "MEMORY"):
            result = daemon.result(*flags, "-o", "k.cubin")
            assert result["origin"] == origin
            assert [each["file"] for each in result["diagnostics"]] == [f"{name}/inc/use.h"]
        strings = Path("k.cubin").read_bytes().split(b"\0")
        for path in (f"./{name}/src/k.cu", f"./{name}/src/near.h", f"{name}/inc/use.h"):
            assert path.encode() in strings
    write("b/inc/use.h", USES["length"])
    assert daemon.result(*flags)["origin"] == "COMPILED"


@pytest.mark.skipif(RELEASE.version < (12, 3), reason="the wheels of this release lack libcu++")
@pytest.mark.parametrize("options", [[], ["--option=-lineinfo"]])
def test_the_toolchains_headers_have_their_real_paths(daemon, options):
    source = "#include <cuda/std/array>\n__global__ void k(cuda::std::array<int, 4>* a, int i) {"
    write("k.cu", source + " (*a)[i] = 1; }")
    # With the second, a path could mean the caller's file or the daemon's.
    for folders in ([], [f"-I{RELEASE.folder}"]):
        flags = ["-DCCCL_ENABLE_ASSERTIONS", "-D_CCCL_ENABLE_ASSERTIONS", *options, *folders]
        daemon.result("k.cu", *flags, "-o", "k.cubin")
        assert b"/kiln/cuda" not in Path("k.cubin").read_bytes()
    # Before 12.9, these macros leave the assertion in an array's operator [] turned off.
    if RELEASE.version >= (12, 9):
        assert os.fsencode(RELEASE.folder.resolve()) in Path("k.cubin").read_bytes()


def test_lto_ir_with_an_assertion_is_not_shared_between_folders(daemon):
    for use, origin in ((UNUSED_ASSERT.splitlines()[0], "MEMORY"), (USES["assert"], "COMPILED")):
        for name in "ab":
            folder = tree(name, use)
            result = daemon.result(folder / "src/k.cu", f"-I{folder}/inc", "--emit=lto-ir")
        assert result["origin"] == origin


@pytest.mark.parametrize("options", [[], ["-lineinfo"], ["-dlto"]])
def test_base_dir_makes_a_second_checkout_hit(daemon, folder, options):
    tree("a", USES["assert"] + f"// {options}")
    shutil.copytree("a", "b")
    os.utime("b/inc/use.h", (1, 1))
    seen = []
    for checkout in (folder / "a", folder / "b"):
        command = driver(RELEASE.library, [compile_in(checkout, *options)])
        command[-1] = Path(command[-1]).absolute()
        seen.append(served(daemon, command, "--base-dir", checkout, cwd=checkout))
    assert [each[1] for each in seen] == [(1, 0, 0), (0, 1, 0)]
    assert json.loads(seen[0][0])[0]["result"] == 0
    if not options:
        relative = {"source": KERNEL, "name": "src/k.cu", "options": [ARCH, "-Iinc"]}
        command[-1] = write(folder / "relative.json", json.dumps([relative]))
        assert seen[1][0] == run(*command, cwd="b").stdout


GENERATES = f"""
import sys, tempfile, pathlib
sys.path.insert(0, {str(ROOT / "tests")!r})
from direct_nvrtc import Program, load
with tempfile.TemporaryDirectory() as folder:
    source = {KERNEL!r} + "__global__ void checks(int* x) {{ assert(*x); }}"
    pathlib.Path(folder, "k.cu").write_text(source)
    pathlib.Path(folder, "use.h").write_text({USES["macro"]!r})
    program = Program(load(sys.argv[1]), source, folder + "/k.cu")
    assert program.compile(sys.argv[2:]) == 0, program.get("ProgramLog")
"""


@pytest.mark.parametrize("options", [[], ["-lineinfo"]])
def test_source_that_the_program_generates_hits_from_any_temporary_folder(daemon, options):
    command = [sys.executable, "-c", GENERATES, RELEASE.library, ARCH, *options]
    assert served(daemon, command)[1] == (1, 0, 0)
    assert served(daemon, command, "--verify")[1] == (0, 1, 0)


@pytest.mark.parametrize("options", [[], ["-lineinfo"]])
def test_so_does_source_whose_temporary_folder_has_gone_as_in_cupy(daemon, options):
    source = "__global__ void gone(int* x) { assert(*x); }"
    names = [f"{tempfile.gettempdir()}/{name}/kern.cu" for name in ("tmp0gone", "tmp1gone")]
    cases = [{"source": source, "name": name, "options": [ARCH, *options]} for name in names]
    assert served(daemon, driver(RELEASE.library, cases))[1] == (1, 1, 0)


def test_a_temporary_folder_from_before_the_run_is_a_folder_like_any_other(daemon, folder):
    source = EMPTY_KERNEL + "__device__ char where[] = __FILE__;"
    cases = [{"source": source, "name": f"{folder.parent}/k.cu", "options": [ARCH]}]
    command = driver(RELEASE.library, cases)
    assert served(daemon, command)[0] == run(*command).stdout
