"""Warp under `kiln run`, with the NVRTC and the MathDx of its own library."""

import json
import shutil
from pathlib import Path

import pytest
from harness import run, write
from kiln_run import counts, library
from libraries.edited_folders import JOBS, causes, edit_and_rerun, run_plain, run_served

MODULE = '''import hashlib, os, pathlib
import warp as wp
from settings import *

@wp.func_native("""
#include "first.h"
return FIRST + {number};""")
def number() -> float: ...

@wp.func
def scaled(x: float):
    return wp.sin(x) * SCALE

@wp.kernel(enable_backward=False)
def work(x: wp.array(dtype=float)):
    x[0] = scaled(x[1]) + number() / x[2]

def compile():
    folders = [os.path.abspath(folder) for folder in FOLDERS]
    built = wp.ModuleBuildOptions(extra_cuda_include_dirs=folders)
    wp.set_module_options({{"extra_build_options": built, **OPTIONS}}, work.module)
    wp.compile_aot_module(work.module, arch=GPU, use_ptx=PTX)
    (code,) = pathlib.Path(wp.config.kernel_cache_dir).glob("wp_*/*.sm*")
    return hashlib.sha256(code.read_bytes()).hexdigest()
'''
MAIN = """import warp
warp.config.kernel_cache_dir = CACHE
warp.config.use_precompiled_headers = False
from module import compile
result = compile()
"""
JOB = "import module\nprint(module.compile())"
FFT = """import hashlib, pathlib, warp as wp
@wp.kernel(enable_backward=False)
def work(x: wp.array2d(dtype=wp.vec2f)):
    tile = wp.tile_load(x, shape=(1, 64))
    wp.tile_fft(tile)
    wp.tile_store(x, tile)
wp.set_module_options({"enable_backward": False, "block_dim": 32})
wp.compile_aot_module(work.module, arch=90, use_ptx=False)
made = pathlib.Path(wp.config.kernel_cache_dir).rglob("*.*")
print(sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in made))"""


def settings(**changed):
    values = {"SCALE": 3.0, "GPU": 80, "PTX": True, "OPTIONS": {}, "FOLDERS": ["near", "far"]}
    lines = (f"{name} = {value!r}\n" for name, value in {**values, **changed}.items())
    return {"settings.py": "".join(lines)}


def program(number=1):
    return {
        "main.py": MAIN,
        "module.py": MODULE.format(number=number),
        "near/unused.h": "",
        "far/first.h": '#include "below/second.h"\n#define FIRST SECOND\n',
        "far/below/second.h": "#define SECOND 1\n",
        **settings(),
    }


def write_program(folder=".", **replaced):
    for name, text in {**program(), **replaced}.items():
        write(Path(folder, name), text)
    return write(Path(folder, "job.py"), JOB).absolute()


def first_header(text):
    return {"far/first.h": text}


@pytest.fixture
def warp():
    return library("warp")


def test_the_job_hits_with_an_empty_home_and_gives_the_plain_cubin(warp):
    job = JOBS / "warp_module.py"
    cold, _ = run_served(warp, job)
    warm, report = run_served(warp, job, flags=["--require-hit"])
    assert counts(report, "warp") == (0, 1, 0)
    assert len({json.loads(line)["digest"] for line in (cold, warm, run_plain(warp, job))}) == 1


def test_another_install_hits_unless_its_library_or_its_headers_differ(warp):
    job = write_program()
    run_served(warp, job)
    installed, *others = warp["PYTHONPATH"].split(":")
    run("cp", "-rs", installed, "site")
    moved = {**warp, "PYTHONPATH": ":".join([str(Path("site").absolute()), *others])}

    def copy_of(name):
        path = Path("site/warp", name)
        path.unlink()
        return Path(shutil.copy(Path(installed, "warp", name), path))

    assert counts(run_served(moved, job)[1], "warp") == (0, 1, 0)
    with copy_of("native/vec.h").open("a") as header:
        header.write("// Another release.\n")
    assert causes(run_served(moved, job)[1]) == [("compiler_changed", "Warp")]
    with copy_of("bin/warp.so").open("r+b") as binary:
        binary.seek(binary.read(4096).index(b"\3\0\0\0GNU\0") + 8)
        binary.write(b"another build")
    assert causes(run_served(moved, job)[1]) == [("compiler_changed", "Warp")]


@pytest.mark.parametrize(
    ("replaced", "expected"),
    [
        ({}, (0, 1, 0)),
        (settings(FOLDERS=[], OPTIONS={"lineinfo": True}), (1, 0, 0)),
        ({"first.h": "#define FIRST sizeof(__FILE__)\n"}, (1, 0, 0)),
    ],
    ids=["release", "lineinfo", "__FILE__"],
)
def test_another_checkout_hits_unless_a_path_can_reach_the_code(warp, replaced, expected):
    # Warp hashes the paths of extra include folders into the source's name, so there is none here.
    replaced = {"first.h": "#define FIRST 1\n", **settings(FOLDERS=[]), **replaced}
    first, second = (write_program(folder, **replaced) for folder in ("first", "the-second"))
    run_served(warp, first, cwd=first.parent)
    printed, report = run_served(warp, second, cwd=second.parent)
    assert counts(report, "warp") == expected
    assert printed == run_plain(warp, second, cwd=second.parent)


@pytest.mark.parametrize(
    ("replaced", "reason"),
    [
        (first_header('#define NAME "unused.h"\n#include NAME\n#define FIRST 1\n'), "unsupported"),
        (first_header("#define FIRST __TIME__[7]\n"), "unsupported"),
        (settings(OPTIONS={"compile_time_trace": True}), "switched_off"),
    ],
    ids=["a computed include", "the time", "a trace"],
)
def test_what_cannot_be_keyed_compiles_by_itself(warp, replaced, reason):
    replaced = {**replaced, "module.py": MODULE.format(number=1).replace("*.sm*", "*.ptx")}
    _, report = run_served(warp, write_program(**replaced))
    assert (counts(report, "warp"), causes(report)) == ((0, 0, 1), [(reason,)])


def test_a_header_that_is_edited_after_nvrtc_precompiled_it_is_not_stored(warp):
    write_program()
    edit = 'open("far/below/second.h", "w").write("#define SECOND 2")'
    write("job.py", f"{JOB}\n{edit}\nmodule.wp.clear_kernel_cache()\n{JOB}")
    assert counts(run_served(warp, "job.py")[1], "warp") == (1, 0, 1)


def test_a_module_for_the_cpu_is_counted_as_a_fall_back(warp):
    job = """import warp as wp
wp.config.use_precompiled_headers = False
@wp.kernel(enable_backward=False)
def fill(x: wp.array(dtype=int)):
    x[0] = 7
x = wp.zeros(1, dtype=int, device="cpu")
wp.launch(fill, 1, [x], device="cpu")
print(x.numpy())"""
    printed, report = run_served(warp, write("job.py", job))
    assert (printed, counts(report, "warp")) == ("[7]", (0, 0, 1))


def test_a_module_that_links_with_mathdx_hits_in_the_same_directory(warp):
    job = write("job.py", FFT).absolute()
    cold, _ = run_served(warp, job)
    warm, report = run_served(warp, job, flags=["--require-hit"])
    assert warm == cold and counts(report, "warp", ("hits",)) == (1,) and report["other_hits"] >= 1
    Path("elsewhere").mkdir()
    moved, report = run_served(warp, job, cwd="elsewhere")
    assert moved != cold and report["other_hits"] == 0


def test_a_release_with_another_layout_is_named():
    write("warp/__init__.py", "launch = None")
    _, report = run_served({}, "-c", "import warp; print('imported')")
    assert causes(report) == [("unknown_release",)]


def defining(name, chance):
    return f"#define {name} {chance.randint(2, 999)}\n"


def spelt_as(directive):
    def edit(chance):
        before = first_header(f"{directive}\n#define FIRST SECOND\n")
        return before, {"far/below/second.h": defining("SECOND", chance)}

    return edit


def asking_for(name):
    text = f"#if __has_include(<{name}>)\n#define FIRST 1\n#else\n#define FIRST 2\n#endif\n"
    return first_header(text)


EDITS = {
    "a snippet": lambda chance: ({}, {"module.py": MODULE.format(number=-chance.randint(1, 99))}),
    "a global": lambda chance: ({}, settings(SCALE=chance.uniform(4, 99))),
    "a header's header": spelt_as('#include "below/second.h"'),
    "a header after comments": spelt_as("/* a\n*/ # /* b */ include /* c */ <below/second.h>"),
    "a header in a spliced digraph": spelt_as('%:inc\\\nlude "below/second.h"'),
    "a header in an earlier folder": lambda c: ({}, {"near/first.h": defining("FIRST", c)}),
    "a header in the working directory": lambda c: ({}, {"first.h": defining("FIRST", c)}),
    "a header that appears": lambda chance: (asking_for("new.h"), {"near/new.h": ""}),
    "the order of folders": lambda chance: (
        {"near/first.h": defining("FIRST", chance)},
        settings(FOLDERS=["far", "near"]),
    ),
    "the GPU": lambda chance: ({}, settings(GPU=chance.choice([86, 90, 120]))),
    "the kind of output": lambda chance: ({}, settings(PTX=False)),
    "an option": lambda chance: (
        {},
        settings(OPTIONS={chance.choice(["fast_math", "lineinfo"]): True}),
    ),
}


def test_an_edit_gives_what_plain_warp_gives(warp):
    def make_program(chance):
        return program(chance.randint(1, 10**6))

    assert not list(edit_and_rerun(warp, "warp", "warp", make_program, EDITS))
