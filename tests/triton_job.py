"""triton_job.py STEP...: real Triton with no GPU. Prints what each step gave, and what it built."""

import ctypes
import hashlib
import json
import os
import re
import sys
import time
import types
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

MAX_SHARED_MEMORY = 101376
built = []
launched = []
# The milliseconds that a kernel takes, by its warps. "killed" stands for a ptxas that dies.
clock = {}


def note_builds(event, arguments):
    """Watches the commands that Triton runs, since Kiln serves no stage that has been replaced."""
    if event != "subprocess.Popen":
        return
    words = [str(word) for word in arguments[1]]
    if any(word.startswith("--gpu-name") for word in words):
        threads = re.search(r"\.(?:reqntid|maxntid) (\d+)", Path(words[-3]).read_text())[1]
        if clock.get(int(threads) // 32) == "killed":
            raise triton.runtime.errors.PTXASError("`ptxas` failed with error code -9")
        built.append("kernel")
        if stall := os.environ.get("STALL"):
            Path(stall).write_text(str(os.getpid()))
            while Path(stall).exists():
                time.sleep(0.01)


def do_bench(call, warmup=25, rep=100, quantiles=None):
    call()
    if rep == 100:
        built.append("timing")
    return [float(clock[launched[-1].num_warps])] * 3


do_bench.__module__ = "triton.testing"


class Driver:
    utils = types.SimpleNamespace(
        get_device_properties=lambda device: {"max_shared_mem": MAX_SHARED_MEMORY},
        load_binary=lambda *_: (1, 1, 32, 0, 1024)[: 4 if triton.__version__ == "3.2.0" else 5],
        unload_module=lambda module: None,
    )

    def launcher_cls(self, source, metadata):
        return lambda *arguments: launched.append(metadata)

    def get_current_device(self):
        return int(os.environ.get("DEVICE", 0))

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", 80, 32)

    def get_benchmarker(self):
        return do_bench


class Tensor:
    dtype = "float32"

    def data_ptr(self):
        return 0


@triton.jit
def fill(out, n, BLOCK: tl.constexpr, VALUE: tl.constexpr):
    tl.static_assert(VALUE >= 0)
    at = tl.arange(0, BLOCK)
    tl.store(out + at, VALUE, mask=at < n)


def digest(kernel):
    return hashlib.sha256(kernel.asm["cubin"]).hexdigest()


def kernel(value=1):
    return digest(fill.run(Tensor(), 100, BLOCK=128, VALUE=int(value), grid=(1,), warmup=True))


def failing():
    """It keeps the exception, and with that all that the compile had."""
    clock[4] = "killed"
    try:
        kernel()
    except triton.runtime.errors.PTXASError as problem:
        failing.kept = problem
    Path("failed").touch()
    while Path("linger").exists():
        time.sleep(0.01)


def tuned(value=1, last="1", own_bench=""):
    """Tunes over 1, 2 and 8 warps. `last` is the time that 8 warps take."""
    ctypes.CDLL("libcuda.so.1")
    clock.update({1: 9, 2: 5, 8: last})
    configs = [triton.Config({"BLOCK": 256}, num_warps=warps) for warps in (1, 2, 8)]
    own = {"do_bench": lambda *given, **named: do_bench(*given, **named)} if own_bench else {}
    tuner = triton.autotune(configs, key=["n"], **own)(fill)
    made = tuner.run(Tensor(), 100, VALUE=int(value), grid=(1,), warmup=False)
    return [tuner.best_config.num_warps, digest(made)]


def launched_warps():
    return sorted({metadata.num_warps for metadata in launched})


@triton.jit
def multiply(a, out, stride, steps):
    rows = tl.arange(0, 64)
    at = a + rows[:, None] * stride + rows[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for step in range(steps):
        total += tl.dot(tl.load(at + step * 64), tl.load(at + step * 128))
    tl.store(out + rows[:, None] * 64 + rows[None, :], total)


def strided(stride):
    """Triton pipelines only aligned loads of halves, and 8 stages of them do not fit."""
    ctypes.CDLL("libcuda.so.1")
    clock.update({4: 5, 8: 1})
    halves = Tensor()
    halves.dtype = "float16"
    configs = [triton.Config({}, num_warps=4, num_stages=1), triton.Config({}, 8, 8)]
    tuner = triton.autotune(configs, key=[])(multiply)
    tuner.run(halves, Tensor(), int(stride), 64, grid=(1,), warmup=False)
    return tuner.best_config.num_warps


def launcher():
    source = """#include <Python.h>
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "launcher", "built", -1};
    PyMODINIT_FUNC PyInit_launcher(void) { return PyModule_Create(&module); }"""
    from triton.backends.nvidia import driver
    from triton.runtime import build

    if hasattr(build, "compile_module_from_src"):
        return build.compile_module_from_src(source, "launcher").__doc__
    driver.library_dirs, driver.libraries = list, []
    return driver.compile_module_from_src(source, "launcher").__doc__


def launchers(*values):
    """Builds a module under the name that Triton 3.6 gives its launchers, after each edit."""
    from triton.runtime.build import compile_module_from_src

    made, name = [], "__triton_launcher"
    for number, value in enumerate(values):
        if number == 0 or value != values[number - 1]:
            Path("headers").mkdir(exist_ok=True)
            Path("headers/value.h").write_text(f'#define VALUE "{value}"\n')
        source = f"""#include <Python.h>
        #include "value.h"
        static struct PyModuleDef m = {{PyModuleDef_HEAD_INIT, "m", VALUE " {number}", -1}};
        PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModule_Create(&m); }}"""
        made.append(compile_module_from_src(source, name, include_dirs=["headers"]).__doc__)
    return made


def located(path):
    """Writes a kernel to this path, and gives the files that its line table names."""
    path = Path(os.path.expandvars(path)).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "import triton, triton.language as tl\n@triton.jit\ndef k(p):\n tl.store(p, 1)\n"
    )
    names = {"__name__": "located"}
    exec(compile(path.read_text(), str(path), "exec"), names)
    # Triton's own folder would answer for the same text at another path.
    os.environ["TRITON_CACHE_DIR"] += "-next"
    made = names["k"].run(Tensor(), grid=(1,), warmup=True)
    return re.findall(r'\.file\s+\d+ "(.*?)"', made.asm["ptx"])


if __name__ == "__main__":
    sys.addaudithook(note_builds)
    # The audit hook sees only this process, and Kiln starts no workers for a frozen program.
    sys.frozen = True
    triton.runtime.driver.set_active(Driver())
    steps = [step.split(":") for step in sys.argv[1:]]
    results = [globals()[name](*arguments) for name, *arguments in steps]
    print(json.dumps({"results": results, "built": built}))
