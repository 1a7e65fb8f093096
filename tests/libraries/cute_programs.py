"""Small programs of CuTe DSL, the edits that change what they compile, and a way to run them."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from harness import GUEST_ENV, write
from libraries.cute_subject import cute_alone

JOB = """import hashlib, os, sys
from pathlib import Path
import cutlass, cutlass.cute as cute, numpy
sys.path.insert(0, os.getcwd())
import helper
FACTOR = {factor}
Float = cutlass.Float32
linked = cute.ffi(name="linked", params_types=[Float], return_type=Float{source})
{gap}
@cute.kernel
def scale(x: cute.Tensor, shift: cutlass.Constexpr):
    i = cute.arch.thread_idx()[0]
    x[i] = helper.offset(x[i]) * FACTOR + shift + float(os.environ.get("BIAS", 0))
    {statement}

@cute.jit
def launch({parameter}: cute.Tensor, shift: cutlass.Constexpr):
    scale({parameter}, shift).launch(grid=(1, 1, 1), block=({block}, 1, 1))

def show(name, content):
    print(name, hashlib.sha256(content).hexdigest())

has_tvm_ffi = os.environ["CUTE_DSL_ENABLE_TVM_FFI"] == "1"
x = cute.runtime.from_dlpack(numpy.zeros({length}, "float32"), enable_tvm_ffi=has_tvm_ffi)
{way}
for path in sorted(Path("made").rglob("*.*")):
    if path.suffix not in (".mlir", ".o", ".ptx", ".cubin"):
        continue
    show(path.suffix, path.read_bytes())
"""
# Each way leaves in the folder "made" what the DSL has built.
COMPILE = """compiled = cute.compile(launch, x, {shift}, options={options!r})
Path("made/module.mlir").write_text(compiled.ir_module.operation.get_asm(enable_debug_info=True))
"""
WAYS = {
    "compile": COMPILE + 'Path("made/k.o").write_bytes(compiled.dump_to_object("k"))',
    "compile with tvm-ffi": COMPILE + 'compiled.export_to_c("made/k.o", function_name="k")',
    # With no GPU the launch fails, but by then the DSL has saved the module in its own cache.
    "call": """try:
    launch(x, {shift})
except Exception as error:
    print("the launch gave", type(error).__name__)""",
}
WAYS["call with tvm-ffi"] = WAYS["call"]
HELPER = "def offset(value):\n    return value + {offset}\n"
LIBRARY = """.version 8.0
.target sm_80
.address_size 64
.visible .func (.param .b32 result) linked(.param .b32 x) {{
  .reg .f32 a;
  ld.param.f32 a, [x];
  mul.f32 a, a, {linked_factor}.0;
  st.param.f32 [result], a;
  ret;
}}
"""
CALL_LINKED = "x[i] = linked(x[i])"


@dataclass
class Program:
    way: str = "compile"
    factor: int = 2
    offset: int = 1
    linked_factor: int = 3
    shift: int = 0
    block: int = 32
    length: int = 64
    parameter: str = "x"
    gap: str = ""
    statement: str = "pass"
    source: str = ""
    options: str = ""
    # The time of the Python files.
    time: int = 1_000_000
    variables: dict[str, str] = field(default_factory=dict)

    def write(self, folder):
        settings = vars(self)
        way = WAYS[self.way].format(**settings)
        for name, text in [("job.py", JOB), ("helper.py", HELPER), ("linked.ptx", LIBRARY)]:
            path = write(folder / name, text.format(**{**settings, "way": way}))
            os.utime(path, (self.time, self.time))
        shutil.rmtree(folder / "made", ignore_errors=True)
        (folder / "made").mkdir()

    def all_variables(self):
        folders = {"CUTE_DSL_CACHE_DIR": "made/cache", "CUTE_DSL_DUMP_DIR": "made"}
        has_tvm_ffi = str(int("tvm-ffi" in self.way))
        return {**folders, "CUTE_DSL_ENABLE_TVM_FFI": has_tvm_ffi, **self.variables}


def given(**variables):
    return {"variables": {f"CUTE_DSL_{name}": value for name, value in variables.items()}}


LINES = given(LINEINFO="1")
ASSERTION = {"statement": "cute.testing.assert_(i < 5)"}
BY_OPTION = {"statement": CALL_LINKED, **given(COMPILER_OPT="link-libraries=linked.ptx")}
BY_DECLARATION = {"statement": CALL_LINKED, "source": ", source=cute.BitCode('linked.ptx')"}
# Each kind of edit has the program's settings before the edit, and the settings that change.
EDITS = {
    "a global": ({}, {"factor": 5}),
    "a function in another file": ({}, {"offset": 7}),
    "a constant argument": ({}, {"shift": 4}),
    "a tensor's shape": ({}, {"length": 128}),
    "the launch": ({}, {"block": 64}),
    "a variable that the kernel reads": ({}, {"variables": {"BIAS": "9"}}),
    "the GPU": ({}, given(ARCH="sm_100a")),
    "the level of optimisation": ({}, given(COMPILER_OPT="opt-level=0")),
    "a flag of ptxas": ({}, given(COMPILER_OPT="ptx-options=-O0")),
    "assertions": (ASSERTION, given(ENABLE_ASSERTIONS="1")),
    "line information": ({}, LINES),
    "a line number": (LINES, {"gap": "\n"}),
    "the source's time": (LINES, {"time": 2_000_000}),
    "a library that an option names": (BY_OPTION, {"linked_factor": 6}),
    "a library that a declaration names": (BY_DECLARATION, {"linked_factor": 6}),
    "a kernel that is warned of": ({"statement": "x[(i - 9) % (i + 1)] = 1.0"}, {"factor": 5}),
    "a warning alone": ({"statement": "x[(i - 9) % (i + 1)] = 1.0"}, given(WARNINGS_IGNORE="1")),
}


class Runner:
    def __init__(self, process):
        self._process = process
        # Under Kiln, its report once the runner has ended.
        self.report = None

    def __call__(self, program, folder="program"):
        """Returns what the program printed, and how often the pipeline ran."""
        folder = Path(folder).absolute()
        program.write(folder)
        request = {"folder": str(folder), "variables": program.all_variables()}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        return answer["printed"], answer["runs"]

    def misses(self):
        """The reasons, and what changed, without the runner's own first compile."""
        misses = [miss for miss in self.report["misses"] if miss["name"] != "a module"]
        return [(miss["reason"], *miss["changed"]) for miss in misses]


@contextlib.contextmanager
def runner(*prefix, env=None):
    variables = {**os.environ, **GUEST_ENV, **cute_alone(), **(env or {})}
    command = [*prefix, sys.executable, "-B", Path(__file__).with_name("cute_runner.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryFile("w+") as said:
        with subprocess.Popen(command, env=variables, stderr=said, **pipes) as process:
            # Only a folder that is made after this point counts as generated by the run.
            process.stdout.readline()
            running = Runner(process)
            yield running
        said.seek(0)
        lines = said.read().splitlines()
    assert process.returncode == 0, lines
    running.report = json.loads(lines[-1]) if prefix else None


def under_kiln(*flags, env=None):
    return runner("kiln", "run", "--json", *flags, "--", env=env)
