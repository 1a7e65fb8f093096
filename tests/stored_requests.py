"""The requests whose results release 1.1 stored in tests/data/release-1.1.

They name only relative paths, and each function returns whether its requests were compiled.
"""

import sys

from harness import LARGE, Release, write
from kiln_run import ARCH, counts, driver, framework, kiln_run
from link_inputs import KERNEL, operator
from nvcc_run import nvcc_path

NVRTC = Release("13.0").library
HEADER = "#define VALUE 5\ninline __device__ void unused() { assert(0); }"
VALUE = '#include "value.h"\n__constant__ int value = VALUE;\n'
CHECKED = '#include "checked.h"\nextern "C" __global__ void k(int* x) { check(x); }\n'
TRITON = """
import triton, triton.language as tl
from triton.backends.compiler import GPUTarget
@triton.jit
def fill(x):
    tl.store(x, 1)
triton.compile(triton.compiler.ASTSource(fill, {"x": "*i32"}), target=GPUTarget("cuda", 80, 32))
"""


def was_compiled(daemon, command, *arguments):
    response = daemon.json(command, *arguments, "--target", "sm_80")
    results = [*response["results"], *filter(None, [response.get("fatbin")])]
    sources = [source for result in results for source in result.get("sources", [])]
    return any(each["origin"] == "COMPILED" for each in (*results, *sources))


def ran_compiler(daemon, tool, command, *flags, **settings):
    tally = kiln_run(command, "--server", daemon.address, *flags, **settings)[2]
    return {(1, 0, 0): True, (0, 1, 0): False}[counts(tally, tool)]


def strict_compile(daemon, source, *flags):
    case = {"source": source, "name": "src/k.cu", "options": [ARCH, "-Iinc"]}
    return ran_compiler(daemon, "nvrtc", driver(NVRTC, [case]), *flags)


def sound(daemon, *run_flags):
    write("inc/value.h", HEADER)
    library = "#include <cuda/std/type_traits>\n__constant__ int n = cuda::std::is_void_v<void>;"
    inputs = write("src/apply.cu", KERNEL), write("src/op.cu", operator(2))
    return {
        "header": was_compiled(daemon, "compile", write("src/k.cu", VALUE), "-Iinc"),
        "library": was_compiled(daemon, "compile", write("src/library.cu", library)),
        "chunks": was_compiled(daemon, "compile", write("src/large.cu", LARGE)),
        "link": was_compiled(daemon, "link", *inputs, "--emit=fatbin"),
        "lto": was_compiled(daemon, "link", *inputs, "--lto"),
        "drop-in": strict_compile(daemon, VALUE, *run_flags),
    }


def with_made_up_paths(daemon):
    write("inc/checked.h", "__device__ void check(int* x) { assert(*x); }")
    write("sized/checked.h", "__device__ void check(int* x) { *x = sizeof(__FILE__); }")
    return {
        "assert": strict_compile(daemon, CHECKED),
        "length": was_compiled(daemon, "compile", write("src/sized.cu", CHECKED), "-Isized"),
    }


def made_by_callers(daemon, *run_flags):
    nvcc = [nvcc_path(), "-ptx", write("empty.cu", "__global__ void k() {}")]
    triton = [sys.executable, write("job.py", TRITON)]
    variables = {**framework("triton-3.2"), "TRITON_CACHE_DIR": "triton-cache"}
    return {
        "nvcc": ran_compiler(daemon, "nvcc", nvcc, *run_flags),
        "triton": ran_compiler(daemon, "triton", triton, *run_flags, env=variables),
    }
