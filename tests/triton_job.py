"""triton_job.py STEP...: real Triton with no GPU. Prints what each step gave, and what it built."""

import ctypes
import hashlib
import json
import os
import sys
import time
import types
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

built = []


def note_builds():
    backend = triton.backends.backends["nvidia"].compiler
    make_cubin = backend.make_cubin

    def noting(*arguments):
        built.append("kernel")
        if stall := os.environ.get("STALL"):
            Path(stall).write_text(str(os.getpid()))
            while Path(stall).exists():
                time.sleep(0.01)
        return make_cubin(*arguments)

    is_static = isinstance(vars(backend)["make_cubin"], staticmethod)
    backend.make_cubin = staticmethod(noting) if is_static else noting


def do_bench(call, quantiles):
    call()
    built.append("timing")
    return [1 / built.count("timing")] * 3


do_bench.__module__ = "triton.testing"


class Driver:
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


SCALE = tl.constexpr(int(os.environ.get("SCALE", 1)))
settings = types.ModuleType("settings")
settings.OFFSET = tl.constexpr(int(os.environ.get("OFFSET", 1)))


@triton.jit
def shifted(value):
    return value + settings.OFFSET


@triton.jit
def store_globals(out):
    tl.store(out, shifted(SCALE))


def digest(kernel):
    return hashlib.sha256(kernel.asm["cubin"]).hexdigest()


def kernel(value=1):
    return digest(fill.run(Tensor(), 100, BLOCK=128, VALUE=int(value), grid=(1,), warmup=True))


def with_globals():
    return digest(store_globals.run(Tensor(), grid=(1,), warmup=True))


def failing():
    """It keeps the exception, and with that all that the compile had."""
    try:
        kernel(-1)
    except triton.CompilationError as problem:
        failing.kept = problem
    Path("failed").touch()
    while Path("linger").exists():
        time.sleep(0.01)


def tuned(value=1, own_bench=""):
    ctypes.CDLL("libcuda.so.1")
    configs = [triton.Config({"BLOCK": size}) for size in (32, 64, 256)]
    own = {"do_bench": lambda *given, **named: do_bench(*given, **named)} if own_bench else {}
    tuner = triton.autotune(configs, key=["n"], **own)(fill)
    made = tuner.run(Tensor(), 100, VALUE=int(value), grid=(1,), warmup=True)
    return [tuner.best_config.kwargs["BLOCK"], digest(made)]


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


if __name__ == "__main__":
    note_builds()
    triton.runtime.driver.set_active(Driver())
    steps = [step.split(":") for step in sys.argv[1:]]
    results = [globals()[name](*arguments) for name, *arguments in steps]
    print(json.dumps({"results": results, "built": built}))
