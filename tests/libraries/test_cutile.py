"""cuTile under `kiln run`, with the real tileiras."""

import json
import shutil
from pathlib import Path

import pytest
from harness import run, write
from kiln_run import counts, library
from libraries.edited_folders import (
    JOBS,
    causes,
    edit_and_rerun,
    run_plain,
    run_served,
)

KERNEL = """import cuda.tile as ct
from cuda.tile import compilation as cc
from helper import shift
from settings import *

@ct.kernel(**HINTS)
def work(x, size: ct.Constant[int]):
    ct.store(x, (0,), shift(ct.load(x, (0,), (size,))) * SCALE + {number})

def compile():
    import hashlib, io
    array = cc.ArrayConstraint(getattr(ct, TYPE), 1, index_dtype=ct.int32, alias_groups=(),
                               stride_lower_bound_incl=0, may_alias_internally=False)
    signature = cc.KernelSignature([array, SIZE], cc.CallingConvention.cutile_python_v1())
    cubin = io.BytesIO()
    cc.export_kernel(work, [signature], cubin, gpu_code=GPU, output_format="cubin")
    return hashlib.sha256(cubin.getvalue()).hexdigest()
"""
MAIN = """from cuda.tile._cext import default_tile_context
default_tile_context.config.cache_dir = CACHE
from kernel import compile
result = compile()
"""


def settings(**changed):
    values = {"SCALE": 3, "SIZE": 16, "TYPE": "int32", "GPU": "sm_80", "HINTS": {}, **changed}
    return {"settings.py": "".join(f"{name} = {value!r}\n" for name, value in values.items())}


def helper(number):
    return {"helper.py": f"def shift(x):\n    return x + {number}\n"}


def program(number=1):
    return {"main.py": MAIN, "kernel.py": KERNEL.format(number=number), **helper(1), **settings()}


def write_program(folder="."):
    for name, text in program().items():
        write(Path(folder, name), text)
    return write(Path(folder, "job.py"), "import kernel\nprint(kernel.compile())").absolute()


@pytest.fixture
def cutile():
    return library("cutile")


def test_the_job_hits_with_an_empty_home_and_gives_the_plain_cubin(cutile):
    job = JOBS / "cutile_matmul.py"
    cold, _ = run_served(cutile, job)
    warm, report = run_served(cutile, job, flags=["--require-hit"])
    assert counts(report, "cutile") == (0, 1, 0)
    assert len({json.loads(line)["digest"] for line in (cold, warm, run_plain(cutile, job))}) == 1


def test_a_new_build_of_tileiras_ptxas_or_libnvvm_is_a_miss(cutile):
    job = write_program()
    run_served(cutile, job)
    # Without NVIDIA's wheels, cuTile takes tileiras from PATH, and that heeds CUDA_HOME.
    installed, *others = cutile["PYTHONPATH"].split(":")
    Path("site").mkdir()
    for package in ("cuda", "cutile_cache"):
        Path("site", package).symlink_to(Path(installed, package))
    toolkit = Path("toolkit").absolute()
    run("cp", "-rs", f"{installed}/nvidia/cu13", toolkit)
    moved = {
        "PYTHONPATH": ":".join(["site", *others]),
        "PATH": f"{toolkit}/bin:{cutile['PATH']}",
        "CUDA_HOME": str(toolkit),
    }
    assert counts(run_served(moved, job)[1], "cutile") == (0, 1, 0)
    parts = {"tileiras": "bin/tileiras", "ptxas": "bin/ptxas", "libnvvm": "lib/libnvvm.so.4"}
    for name, place in parts.items():
        original = (toolkit / place).resolve()
        (toolkit / place).unlink()
        with open(shutil.copy(original, toolkit / place), "ab") as copy:
            copy.write(b"another build")
        assert causes(run_served(moved, job)[1]) == [("compiler_changed", name)]
        run("ln", "-sf", original, toolkit / place)


def test_under_base_dir_another_checkout_hits(cutile):
    printed = set()
    for checkout, expected in [("first", (1, 0, 0)), ("deeper/second", (0, 1, 0))]:
        job = write_program(checkout)
        flags = ["--base-dir", job.parent, "--verify"]
        line, report = run_served(cutile, job, flags=flags, cwd=job.parent)
        assert counts(report, "cutile") == expected
        printed.add(line)
    assert len(printed) == 1 and report["verified"] >= 1


def test_verify_ignores_the_order_of_remarks(cutile):
    job = write_program()
    run_served(cutile, job)
    # This kernel has two remarks, and each order is about as likely as the other.
    for _ in range(8):
        _, report = run_served(cutile, job, flags=["--verify"])
        assert counts(report, "cutile", ("hits", "differences", "not_compared")) == (1, 0, 0)


@pytest.mark.parametrize("place", ["mkdtemp() + '/kernel.py'", "mkstemp('.py')[1]"])
def test_the_place_of_generated_source_causes_no_miss(cutile, place):
    write_program()
    source = KERNEL.format(number=1).replace("from helper import shift", helper(1)["helper.py"])
    job = f"""import runpy, tempfile
path = tempfile.{place}
open(path, "w").write({source!r})
print(runpy.run_path(path)["compile"]())"""
    write("job.py", job)
    Path("tmp").mkdir()
    cutile["TMPDIR"] = str(Path("tmp").absolute())
    run_served(cutile, "job.py")
    _, report = run_served(cutile, "job.py", flags=["--verify"])
    assert counts(report, "cutile", ("hits", "differences", "not_compared")) == (1, 0, 1)


def test_with_its_cache_turned_off_cutile_compiles_by_itself(cutile):
    _, report = run_served({**cutile, "CUDA_TILE_CACHE_DIR": "off"}, write_program())
    assert (counts(report, "cutile"), causes(report)) == ((0, 0, 1), [("switched_off",)])


def test_a_release_with_another_layout_is_named():
    write("cuda/tile/__init__.py", "")
    _, report = run_served({}, "-c", "import cuda.tile; print('imported')")
    assert causes(report) == [("unknown_release",)]


EDITS = {
    "the kernel": lambda chance: ({}, {"kernel.py": KERNEL.format(number=-chance.randint(1, 99))}),
    "a helper": lambda chance: ({}, helper(chance.randint(2, 99))),
    "the kernel's line": lambda chance: (
        {"kernel.py": (text := KERNEL.format(number=chance.randint(1, 10**6)))},
        {"kernel.py": "\n" * chance.randint(1, 9) + text},
    ),
    "a global": lambda chance: ({}, settings(SCALE=chance.randint(4, 99))),
    "a constant argument": lambda chance: ({}, settings(SIZE=chance.choice([4, 8, 32]))),
    "an array's type": lambda chance: ({}, settings(TYPE=chance.choice(["int64", "float32"]))),
    "the GPU": lambda chance: ({}, settings(GPU=chance.choice(["sm_90", "sm_100", "sm_120"]))),
    "the level": lambda chance: ({}, settings(HINTS={"opt_level": chance.randint(0, 2)})),
    "a hint": lambda chance: ({}, settings(HINTS={"occupancy": chance.choice([2, 4])})),
}


def test_an_edit_gives_what_plain_cutile_gives(cutile):
    def make_program(chance):
        return program(chance.randint(1, 10**6))

    assert not list(edit_and_rerun(cutile, "cuda.tile._compile", "cutile", make_program, EDITS))
