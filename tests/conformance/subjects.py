"""For each tool, a small job and the edits that the conformance suite makes to it.

A job is a folder with a job.sh that prints what was compiled. Its own caches start empty each time.
"""

import importlib
import sys
from dataclasses import dataclass, field
from pathlib import Path

from harness import RELEASE, ROOT
from kiln_run import framework
from nvcc_run import nvcc_path

PYTHON = sys.executable
# If there is a folder "gate", the first process to call this waits until that folder has gone.
GATE = """
import os, time
def pass_gate():
    try:
        os.mkdir("gate/paused")
    except OSError:
        return
    while os.path.exists("gate"):
        time.sleep(0.01)
"""
# The same, for a process of the given name. It calls the kernel directly, unseen by the tracer.
C_GATE = """
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
__attribute__((constructor)) static void pass_gate(void) {
  if (strcmp(program_invocation_short_name, "%s")) return;
  if (syscall(SYS_mkdirat, AT_FDCWD, "gate/paused", 0700)) return;
  while (!syscall(SYS_faccessat, AT_FDCWD, "gate", F_OK)) usleep(10000);
}
"""
WITH_C_GATE = "[ -e gate.so ] || LD_PRELOAD= cc -shared -fPIC gate.c -o gate.so\n"
PRELOAD_GATE = 'export LD_PRELOAD="$LD_PRELOAD:./gate.so"\n'
MOVE_JOB = " job.py", " $(install -D job.py moved/job.py; echo moved/job.py)"


@dataclass
class Edit:
    file: str
    old: str
    new: str
    # The reason for the miss, and a part of the first name in `changed`.
    reason: str = ""
    named: str = ""


@dataclass
class Subject:
    # What the misses call the job's one compile.
    name: str
    files: dict[str, str]
    # The first edit changes the code that is compiled.
    edits: list[Edit]
    failure: Edit
    env: dict[str, str] = field(default_factory=dict)
    # The daemon does the compile, so it also keeps a failure, and a caller cannot plant an entry.
    is_daemons: bool = False
    # The compiler gives no sign of a failure, so there is no lease.
    has_lease: bool = True


def toy():
    compiler = f"""{GATE}
PRELUDE = "prelude.toy"
def compile(path, level):
    pass_gate()
    text = open(PRELUDE).read() + open(path).read()
    assert "error" not in text
    return f"v1 {{text.upper()}} {{level}} {{os.environ.get('TOY_MODE')}}".encode()
"""
    job = f"TOY_MODE=plain {PYTHON} -B -c 'import toyc; print(toyc.compile(\"k.toy\", 2))'"
    return Subject(
        "k.toy",
        {"job.sh": job, "toyc.py": compiler, "k.toy": "one", "prelude.toy": "first"},
        [
            Edit("k.toy", "one", "two", "source_changed", "k.toy"),
            Edit("prelude.toy", "first", "second", "file_changed", "prelude.toy"),
            Edit("job.sh", "2))", "3))", "option_changed", "level"),
            Edit("job.sh", "plain", "fast", "variable_changed", "TOY_MODE"),
            Edit("toyc.py", "v1", "v2", "compiler_changed", "toyc"),
        ],
        Edit("k.toy", "one", "error"),
    )


CUDA_FILES = {
    "k.cu": '#include "tile.h"\n'
    'extern "C" __attribute__((global)) void k(int* p) { *p = TILE + STEP + 100; }\n',
    "include/tile.h": "#define TILE 64\n",
}
CUDA_EDITS = [
    Edit("k.cu", "100", "101", "source_changed", "k.cu"),
    Edit("include/tile.h", "64", "32", "file_changed", "include/tile.h"),
    Edit("job.sh", "STEP=1", "STEP=2", "option_changed", "-DSTEP"),
    Edit("job.sh", "sm_80", "sm_86", "gpu_changed"),
]


def nvrtc():
    program = """import sys, direct_nvrtc
program = direct_nvrtc.Program(direct_nvrtc.load(sys.argv[1]), open("k.cu").read(), "k.cu")
print(program.compile(sys.argv[2:]) or program.outputs())
sys.exit(not program.get("CUBIN"))"""
    job = f"{PYTHON} job.py {RELEASE.library} -arch=sm_80 -DSTEP=1 -Iinclude"
    return Subject(
        "k.cu",
        {**CUDA_FILES, "job.sh": job, "job.py": program},
        CUDA_EDITS,
        Edit("k.cu", "100", "undefined"),
        {"PYTHONPATH": f"{ROOT / 'tests'}:{RELEASE.folder}"},
        is_daemons=True,
    )


def nvjitlink():
    ptx = """.version 8.0
.target sm_80
.address_size 64
.visible .global .u32 value = 100;
.visible .entry k() { ret; }
"""
    program = """import sys, direct_nvjitlink
link = direct_nvjitlink.Link(sys.argv[1], sys.argv[2:])
failed = link.add("k.ptx") or link.function("Complete")(link.handle)
sys.exit(failed or print(link.get("LinkedCubin")))"""
    job = f"{PYTHON} job.py {RELEASE.linker} -arch=sm_80 -maxrregcount=64"
    return Subject(
        "k.ptx",
        {"job.sh": job, "job.py": program, "k.ptx": ptx},
        [
            Edit("k.ptx", "100", "101", "source_changed", "k.ptx"),
            Edit("job.sh", "=64", "=32", "option_changed", "-maxrregcount"),
            Edit("job.sh", "sm_80", "sm_86", "gpu_changed"),
        ],
        Edit("k.ptx", "ret;", "nonsense;"),
        {"PYTHONPATH": f"{ROOT / 'tests'}:{RELEASE.folder}"},
        is_daemons=True,
    )


def nvcc():
    job = f"""{WITH_C_GATE}{PRELOAD_GATE}export CPATH=here
{nvcc_path()} -ptx -D__CUDA_RUNTIME_H__ -arch=sm_80 -DSTEP=1 -Iinclude k.cu -o $$.ptx &&
cat $$.ptx"""
    return Subject(
        "k.cu",
        {**CUDA_FILES, "job.sh": job, "gate.c": C_GATE % "cicc"},
        [*CUDA_EDITS, Edit("job.sh", "CPATH=here", "CPATH=there", "variable_changed", "CPATH")],
        Edit("k.cu", "100", "undefined"),
    )


def cxx():
    job = f"""{WITH_C_GATE}{PRELOAD_GATE}export CPATH=here
g++ -shared -DSTEP=1 -Iinclude k.cc -o k-$$/k.so && cksum <k-$$/k.so"""
    files = {
        "job.sh": f"mkdir k-$$\n{job}",
        "k.cc": '#include "tile.h"\nint value = TILE + STEP + 100;\n',
        "include/tile.h": CUDA_FILES["include/tile.h"],
        "gate.c": C_GATE % "cc1plus",
    }
    return Subject(
        "k.cc",
        files,
        [
            Edit("k.cc", "100", "101", "source_changed", "k.cc"),
            *CUDA_EDITS[1:3],
            Edit("job.sh", "CPATH=here", "CPATH=there", "variable_changed", "CPATH"),
        ],
        Edit("k.cc", "100", "undefined"),
    )


def driver():
    library = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
const char padding[1000] = {1};
int load(const char* name, const char* code) {
  char path[999], text[99] = "";
  sprintf(path, "%s/3/f/%s", getenv("CUDA_CACHE_PATH"), name);
  FILE* file = fopen(path, "rb");
  if (file) return fgets(text, sizeof text, file), puts(text), fclose(file);
  if (!mkdir("gate/paused", 0700))
    while (!access("gate", F_OK)) usleep(10000);
  if (!strcmp(code, "error")) return 1;
  file = fopen(path, "wb");
  return fputs(code, file), puts(code), fclose(file);
}"""
    program = """import ctypes, sys
sys.exit(ctypes.CDLL(sys.argv[1]).load(*(word.encode() for word in sys.argv[2].split(":"))))"""
    job = f"""export CUDA_CACHE_PATH=$(mktemp -d ./cache.XXXXXX)
mkdir -p $CUDA_CACHE_PATH/3/f
cc -shared -fPIC driver.c -o $CUDA_CACHE_PATH/libcuda.so.1
{PYTHON} job.py $CUDA_CACHE_PATH/libcuda.so.1 0a1b:one"""
    return Subject(
        "3/f/0a1b",
        {"job.sh": job, "job.py": program, "driver.c": library},
        [
            # The driver names a file by a hash of all its inputs.
            Edit("job.sh", "0a1b:one", "0a1c:two", "never_seen"),
            Edit("driver.c", "[1000]", "[9000]", "compiler_changed", "the driver"),
        ],
        Edit("job.sh", ":one", ":error"),
        has_lease=False,
    )


def triton():
    program = """import hashlib, triton, triton.language as tl
from triton.backends.compiler import GPUTarget
@triton.jit
def fill(x):
    y = tl.inline_asm_elementwise("mov.b32 $0, 100;", "=r", [], tl.int32, True, 1)
    tl.store(x, y)
source = triton.compiler.ASTSource(fill, {"x": "*i32"})
kernel = triton.compile(source, GPUTarget("cuda", 80, 32), {"num_warps": 4})
print(hashlib.sha256(kernel.asm["ptx"].encode()).hexdigest())"""
    job = f"""{WITH_C_GATE}{PRELOAD_GATE}export TRITON_CACHE_DIR=$(mktemp -d ./cache.XXXXXX)
export TRITON_DEFAULT_FP_FUSION=1
{PYTHON} job.py"""
    # Triton also runs ptxas to ask for its version, which must pass the gate.
    gate = C_GATE.replace("pass_gate(void) {", "pass_gate(int count) {\n  if (count < 4) return;")
    return Subject(
        "fill",
        {"job.sh": job, "job.py": program, "gate.c": gate % "ptxas"},
        [
            Edit("job.py", "100", "101", "source_changed"),
            Edit("job.py", '"num_warps": 4', '"num_warps": 8', "option_changed", "num_warps"),
            Edit("job.sh", "FUSION=1", "FUSION=0", "variable_changed", "TRITON_DEFAULT_FP_FUSION"),
            Edit("job.py", '"cuda", 80', '"cuda", 86', "gpu_changed"),
            Edit("job.sh", *MOVE_JOB, "path_changed"),
        ],
        Edit("job.py", "mov.b32", "nonsense"),
        framework("triton-current"),
    )


def jax():
    program = f"""{GATE}
import jax, numpy
from jax._src import compiler
real = compiler.backend_compile_and_load
def compile_at_gate(*arguments, **keywords):
    pass_gate()
    return real(*arguments, **keywords)
compiler.backend_compile_and_load = compile_at_gate
def work(x):
    return x * 100
print(jax.jit(work)(numpy.arange(3.0)))"""
    job = f"XLA_FLAGS=--xla_cpu_enable_fast_min_max=true {PYTHON} job.py"
    absent = "jax.ffi.ffi_call('absent', jax.ShapeDtypeStruct(x.shape, x.dtype))(x)"
    return Subject(
        "jit_work",
        {"job.sh": job, "job.py": program},
        [
            Edit("job.py", "100", "101", "source_changed"),
            Edit("job.sh", "=true", "=false", "variable_changed", "XLA_FLAGS"),
            Edit("job.sh", *MOVE_JOB, "path_changed"),
        ],
        Edit("job.py", "x * 100", absent),
        framework("jax"),
    )


def inductor():
    # A product of matrices needs no C++ to be built, which would take most of the time.
    program = f"""{GATE}
import sys, torch
def gate_generated_code(event, arguments):
    if event == "compile" and "/cache." in str(arguments[1]):
        pass_gate()
sys.addaudithook(gate_generated_code)
def work(x):
    return x @ x
print(torch.compile(work, options={{"epilogue_fusion": True}})(torch.ones(3, 3)))"""
    job = f"""export TORCHINDUCTOR_CACHE_DIR=$(mktemp -d $PWD/cache.XXXXXX) CPATH=$PWD/broken
export TORCHINDUCTOR_COMPILE_THREADS=1 TORCHINDUCTOR_VEC_ISA_OK=1 OMP_NUM_THREADS=1
export TORCHINDUCTOR_PERMUTE_FUSION=0
{PYTHON} job.py"""
    return Subject(
        "work",
        {"job.sh": job, "job.py": program, "broken/omp.h": "#include <absent.h>\n"},
        [
            Edit("job.py", "x @ x", "x @ x @ x", "source_changed"),
            Edit("job.py", "True", "False", "option_changed", "epilogue_fusion"),
            Edit("job.sh", "FUSION=0", "FUSION=1", "variable_changed", "PERMUTE_FUSION"),
            Edit("job.sh", *MOVE_JOB, "path_changed"),
        ],
        Edit("job.py", "x @ x", "x.relu()"),
        framework("torch"),
    )


SUBJECTS = {
    each.__name__: each
    for each in (toy, nvrtc, nvjitlink, nvcc, cxx, driver, triton, jax, inductor)
}
# The subject of a JIT library is beside its other tests, as `subject` in TOOL_subject.py.
for path in sorted(ROOT.glob("tests/libraries/*_subject.py")):
    SUBJECTS[path.stem.removesuffix("_subject")] = lambda path=path: importlib.import_module(
        f"libraries.{path.stem}"
    ).subject()
TOY_FOLDER = Path(__file__).parent / "toy"
