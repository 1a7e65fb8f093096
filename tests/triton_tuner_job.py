"""triton_tuner_job.py STEP...: Triton's own tuner and benchmarker, on a GPU that is only a clock.

A step is a JSON object with the arguments of `tune`. Prints a line of JSON with each step's result.
"""

import ctypes
import functools
import gc
import importlib
import json
import math
import os
import sys
import time
import types
import weakref
from collections import Counter

CACHE = os.environ["TRITON_CACHE_DIR"]
# The milliseconds that a kernel takes, by its warps.
CLOCK = {1: 9.0, 2: 5.0, 4: 7.0, 8: 1.0}
# A full timing of the slowest kernel has more launches than this, and a check has fewer.
MANY_LAUNCHES = 19


class Gpu:
    """Stands for the driver, its utilities and the device's interface."""

    def __init__(self, target):
        self.utils, self.target = self, target
        self.now, self.clock, self.launches = 0.0, {}, Counter()
        # The share by which kernels get slower with each second, as under a power limit.
        self.drift = 0.0
        self.max_launches = math.inf

    def launcher_cls(self, source, metadata):
        def launch(*arguments):
            self.now += self.clock[metadata.num_warps] * (1 + self.drift * self.now / 1000)
            self.launches[metadata.num_warps] += 1
            if self.launches[8] > self.max_launches:
                raise MemoryError

        return launch

    def Event(self, enable_timing):
        event = types.SimpleNamespace(elapsed_time=lambda end: end.time - event.time)
        event.record = lambda: setattr(event, "time", self.now)
        return event

    def get_device_interface(self):
        return self

    def get_device_properties(self, device):
        return {"max_shared_mem": 101376}

    def load_binary(self, *arguments):
        return 1, 1, 32, 0, 1024

    def get_current_target(self):
        return self.target

    def _nothing(self, *arguments):
        return 0

    get_current_device = get_current_stream = synchronize = unload_module = _nothing
    get_empty_cache_for_benchmark = clear_cache = _nothing


class Tensor:
    dtype = "float32"

    def __init__(self, address):
        self.data_ptr = lambda: address


class Limits:
    """Triton's own key for a kernel does not cover what the kernel reads through a class."""

    VALUE = 1


# Nor does it cover a module's member, or what a function that runs in Python reads.
settings = types.ModuleType("settings")


def read_setting():
    return int(os.environ["SETTING"])


def fill(out, n, WARPS: "tl.constexpr", LIMITS: "tl.constexpr"):
    tl.static_assert(WARPS != 16)
    tl.store(out + tl.arange(0, 256), LIMITS.VALUE + n)


def from_class(out, n, WARPS: "tl.constexpr", LIMITS: "tl.constexpr"):
    if WARPS == 4:
        tl.store(out, LIMITS.OF_LOSER)


def from_module(out, n, WARPS: "tl.constexpr", LIMITS: "tl.constexpr"):
    if WARPS == 4:
        settings.store(out)


def store_setting(out):
    tl.store(out, settings.OF_LOSER)


def from_function(out, n, WARPS: "tl.constexpr", LIMITS: "tl.constexpr"):
    if WARPS == 4:
        tl.store(out, settings.read())


def from_heuristic(out, n, WARPS: "tl.constexpr", LIMITS: "tl.constexpr", VALUE: "tl.constexpr"):
    tl.store(out, VALUE)


def from_global(out, n, WARPS: "tl.constexpr", LIMITS: "tl.constexpr"):
    if WARPS == 8:
        setting = 1
    setting = setting + 1
    tl.store(out, setting)


# A script's own variables often have the names of a kernel's local variables.
start, values = time.time(), Tensor(0)


def with_locals(out, n, WARPS: "tl.constexpr", LIMITS: "tl.constexpr"):
    for start in range(n):
        values, _ = tl.load(out + start), 0
        if n > 1:
            tl.store(out + start, values + 1)


def printing(out, n, WARPS: "tl.constexpr", LIMITS: "tl.constexpr"):
    tl.static_print(WARPS)


def kernel_for(triton, name, of_loser):
    """Only the configuration with 4 warps reads `of_loser`."""
    Limits.OF_LOSER = settings.OF_LOSER = globals()["setting"] = tl.constexpr(of_loser)
    os.environ["SETTING"] = str(of_loser)
    settings.store = triton.jit(store_setting)
    settings.read = triton.constexpr_function(read_setting)
    kernel = triton.jit(globals()[name])
    heuristics = {"VALUE": lambda given: of_loser if given["WARPS"] == 4 else 0}
    return triton.heuristics(heuristics)(kernel) if name == "from_heuristic" else kernel


def add_hook(triton, tuner, place, hook):
    if place == "config":
        tuner.configs[0].pre_hook = hook
    elif place in ("pre_hook", "post_hook"):
        setattr(tuner, place, hook)
    elif place == "kernel":
        tuner.fn.add_pre_run_hook(hook)
    elif place == "launch":
        triton.knobs.runtime.launch_enter_hook.add(hook)
    elif place == "compile":
        triton.knobs.runtime.jit_post_compile_hook = hook


def remove_hooks(triton, hook):
    triton.knobs.runtime.launch_enter_hook.remove(hook)
    triton.knobs.runtime.jit_post_compile_hook = None


def tuner_for(triton, kind, configs, kernel, calls):
    """Each kind of tuner that libraries have. `calls` gets an item for each run of their code."""
    do_bench = triton.testing.do_bench

    def wrapper(launch, quantiles):
        calls.append(kind)
        return triton.runtime.driver.active.get_benchmarker()(launch, quantiles=quantiles)

    def best_of_two(launch, quantiles):
        calls.append(kind)
        return min(do_bench(launch, return_mode="median") for _ in range(2))

    class OwnRun(triton.runtime.Autotuner):
        def run(self, *arguments, **keywords):
            self.nargs = dict(zip(self.arg_names, arguments, strict=False))
            time = functools.partial(self._bench, *arguments, **keywords)
            self.best_config = min(self.configs, key=lambda config: time(config=config))

    class OwnBench(triton.runtime.Autotuner):
        def _bench(self, *arguments, config, **keywords):
            calls.append(kind)
            launch = functools.partial(self.fn.run, *arguments, **keywords, **config.all_kwargs())
            return do_bench(launch, quantiles=(0.5, 0.2, 0.8))

    tuner_class = {"own run": OwnRun, "own bench": OwnBench}.get(kind, triton.runtime.Autotuner)
    benchmarkers = {
        "wrapper": wrapper,
        "partial": functools.partial(do_bench, warmup=50, rep=200),
        "best of two": best_of_two,
    }
    return tuner_class(
        kernel, kernel.arg_names, configs, ["n"], None, None, do_bench=benchmarkers.get(kind)
    )


def tune(
    kind="wrapper",
    package="triton",
    clock=(),
    warps=tuple(CLOCK),
    n=100,
    value=1,
    address=0,
    kernel="fill",
    of_loser=1,
    blocks_of_loser=1,
    hook=None,
    drift=0.0,
    max_launches=math.inf,
):
    """Gives the warps that were chosen, launched at all and timed in full."""
    global tl
    triton, tl = (importlib.import_module(package + part) for part in ("", ".language"))
    gpu = Gpu(triton.backends.compiler.GPUTarget("cuda", 80, 32))
    gpu.clock, gpu.get_benchmarker = CLOCK | dict(clock), lambda: triton.testing.do_bench
    gpu.drift, gpu.max_launches = drift, max_launches
    triton.runtime.driver.set_active(gpu)
    # Triton's own folder would answer for another value.
    os.environ["TRITON_CACHE_DIR"] = f"{CACHE}/{value}"
    Limits.VALUE, calls = tl.constexpr(value), []
    configs = [triton.Config({"WARPS": count}, num_warps=count) for count in warps]
    tuner = tuner_for(triton, kind, configs, kernel_for(triton, kernel, of_loser), calls)

    def grid(given):
        return (blocks_of_loser if given["WARPS"] == 4 else 1,)

    def do_nothing(*arguments, **keywords):
        pass

    add_hook(triton, tuner, hook, do_nothing)
    limits = Limits if kernel in ("fill", "from_class") else None
    tensor = Tensor(address)
    try:
        tuner.run(tensor, n, LIMITS=limits, grid=grid, warmup=False)
    except MemoryError:
        tuner.nargs, held = None, weakref.ref(tensor)
        tensor = None
    if tensor is None:
        gc.collect()
        return {"failed": True, "holds_tensor": held() is not None}
    remove_hooks(triton, do_nothing)
    return {
        "chosen": tuner.best_config.num_warps,
        "launched": sorted(gpu.launches),
        "timed": sorted(
            each
            for each, count in gpu.launches.items()
            if count > MANY_LAUNCHES * max(1, 3 / gpu.clock[each])
        ),
        "calls": len(calls),
    }


if __name__ == "__main__":
    ctypes.CDLL("libcuda.so.1")
    print(json.dumps([tune(**json.loads(step)) for step in sys.argv[1:]]))
