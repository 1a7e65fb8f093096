"""triton_tuner_job.py STEP...: Triton's own tuner and benchmarker, on a GPU that is only a clock.

A step is a JSON object with the arguments of `tune`. Prints a line of JSON with each step's result.
"""

import ctypes
import functools
import importlib
import json
import os
import sys
import types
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

    def launcher_cls(self, source, metadata):
        def launch(*arguments):
            self.now += self.clock[metadata.num_warps]
            self.launches[metadata.num_warps] += 1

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


def fill(out, n, WARPS: "tl.constexpr", LIMITS: "tl.constexpr"):
    tl.static_assert(WARPS != 16)
    tl.store(out + tl.arange(0, 256), LIMITS.VALUE + n)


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


def tune(kind="wrapper", package="triton", clock=(), warps=tuple(CLOCK), n=100, value=1, address=0):
    """Gives the warps that were chosen, launched at all and timed in full."""
    global tl
    triton, tl = (importlib.import_module(package + part) for part in ("", ".language"))
    gpu = Gpu(triton.backends.compiler.GPUTarget("cuda", 80, 32))
    gpu.clock, gpu.get_benchmarker = CLOCK | dict(clock), lambda: triton.testing.do_bench
    triton.runtime.driver.set_active(gpu)
    # Triton's own folder would answer for another value.
    os.environ["TRITON_CACHE_DIR"] = f"{CACHE}/{value}"
    Limits.VALUE, calls = tl.constexpr(value), []
    configs = [triton.Config({"WARPS": count}, num_warps=count) for count in warps]
    tuner = tuner_for(triton, kind, configs, triton.jit(fill), calls)
    tuner.run(Tensor(address), n, LIMITS=Limits, grid=(1,), warmup=False)
    return {
        "chosen": tuner.best_config.num_warps,
        "launched": sorted(gpu.launches),
        "timed": sorted(each for each, count in gpu.launches.items() if count > MANY_LAUNCHES),
        "calls": len(calls),
    }


if __name__ == "__main__":
    ctypes.CDLL("libcuda.so.1")
    print(json.dumps([tune(**json.loads(step)) for step in sys.argv[1:]]))
