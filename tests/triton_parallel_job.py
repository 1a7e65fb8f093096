"""triton_parallel_job.py SETTINGS: a tune of eight configurations, on a GPU that is only a clock.

SETTINGS is a JSON object with the arguments of `tune`. Each launch adds a line to the file $EVENTS.
Prints all that the program can see of the tune, and a digest of each cubin.
"""

import ctypes
import hashlib
import json
import math
import os
import re
import sys
import types
import warnings

import triton
import triton.language as tl
from triton_tuner_job import Gpu, Tensor

# The milliseconds that a kernel takes, by its warps. They add up exactly, so ties stay ties.
CLOCK = {1: 0.5, 2: 1.5, 4: 0.53125, 8: 0.375}
helpers = types.ModuleType("helpers")
# This has the name of a local variable, as the tensors of a script often do.
values = object()


class Limits:
    OFFSET = tl.constexpr(3)


class LoggingGpu(Gpu):
    def load_binary(self, *arguments):
        return super().load_binary()[: 4 if triton.__version__.startswith("3.2.") else 5]

    def launcher_cls(self, source, metadata):
        launch = super().launcher_cls(source, metadata)

        def launch_and_log(*arguments):
            with open(os.environ["EVENTS"], "a") as events:
                events.write(f"launch {os.getpid()}\n")
            launch(*arguments)

        return launch_and_log


@triton.jit
def running_sum(x):
    return tl.cumsum(x, 0)


def make_scale():
    @triton.jit(noinline=False)
    def scale(x, by=2):
        return x * by * math.pi

    return scale


helpers.scale, helpers.Limits = make_scale(), Limits


@triton.heuristics({"EVEN": lambda given: given["n"] % given["BLOCK"] == 0})
@triton.jit
def fill(out, n, BLOCK: tl.constexpr, EVEN: tl.constexpr, TYPE: tl.constexpr):
    tl.static_print("compiling", BLOCK)
    tl.static_assert(BLOCK != 2)
    places = tl.arange(0, BLOCK)
    values = helpers.scale(running_sum(places) + helpers.Limits.OFFSET).to(TYPE)
    tl.store(out + places, values, mask=None if EVEN else places < n)


def tune(blocks=(64, 256), hooks=False, offset_by_hook=False, own_benchmarker=False, n=128):
    gpu = LoggingGpu(triton.backends.compiler.GPUTarget("cuda", 80, 32))
    gpu.clock, gpu.get_benchmarker = CLOCK, lambda: triton.testing.do_bench
    triton.runtime.driver.set_active(gpu)

    def hook(name):
        return lambda *arguments, **keywords: print(name)

    def set_offset(given):
        Limits.OFFSET = tl.constexpr(given["num_warps"])

    def launch_once(launch, quantiles):
        before = gpu.now
        launch()
        return [round(gpu.now - before, 3)] * 3

    def prune(configs, given, **keywords):
        print("pruning")
        warnings.warn("a warning", stacklevel=1)
        return configs[1:]

    pre_hook = set_offset if offset_by_hook else hook("config") if hooks else None
    configs = [triton.Config({"BLOCK": 3})] + [
        triton.Config({"BLOCK": block}, num_warps=warps, pre_hook=pre_hook)
        for block in blocks
        for warps in CLOCK
    ]
    settings = {"prune_configs_by": {"early_config_prune": prune}}
    if own_benchmarker:
        gpu.get_benchmarker = lambda: launch_once
    if hooks:
        settings |= {"pre_hook": hook("before"), "post_hook": hook("after")}
        fill.fn.add_pre_run_hook(hook("run"))
        if hasattr(triton, "knobs"):
            triton.knobs.runtime.jit_cache_hook = hook("will compile")
            triton.knobs.runtime.jit_post_compile_hook = hook("has compiled")
    tuner = triton.autotune(configs, ["n"], **settings)(fill)
    try:
        tuner[(1,)](Tensor(0), n, TYPE=tl.float32)
        print("chose", tuner.best_config)
    except triton.CompilationError as error:
        print("failed:", str(error).splitlines()[0])
    folder = os.environ["TRITON_CACHE_DIR"]
    cubins = [f"{at}/fill.cubin" for at, _, names in os.walk(folder) if "fill.cubin" in names]
    print(*sorted(map(digest, cubins)), sep="\n")
    print(json.dumps(gpu.launches), file=sys.stderr)


def digest(path):
    """ptxas records the name of its temporary input."""
    with open(path, "rb") as cubin:
        return hashlib.sha256(re.sub(rb"tmp\w{8}\.ptx", b"", cubin.read())).hexdigest()


if __name__ == "__main__":
    ctypes.CDLL("libcuda.so.1")
    tune(**json.loads(sys.argv[1]))
