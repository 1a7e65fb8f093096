"""Inductor's tunings, with its real tuner and cache around launchers whose timings are made up."""

import pytest
from inductor_run import runner

PROGRAM = """
import ctypes, itertools, os, torch, triton
from types import SimpleNamespace
from torch._inductor.runtime import triton_heuristics as heuristics
from torch._inductor.utils import fresh_cache

ctypes.CDLL("libcuda.so.1").cuInit(0)
torch.cuda.is_initialized, torch.cuda.current_device = lambda: True, lambda: GPU

META = {"backend_hash": "a", "coordinate_descent_tuning": KERNEL == "descent"}

class Launcher:
    fn = True
    n_regs = n_spills = shared = 0
    cache_hash = ""
    def __init__(self, config): self.config = config

class Tuner(heuristics.CachingAutotuner):
    def __init__(self, configs, cache):
        self.launchers = [Launcher(config) for config in configs]
        self.save_cache_hook, self.inductor_meta, self.fn = cache.save, META, Launcher
        self.compile_results, self.custom_kernel, self.precompile_time_taken_ns = [], False, 0
        self.reset_to_zero_arg_names, self.benchmark_failure_reasons = [], {}
        self.timings = {block: itertools.chain(first, itertools.repeat(first[-1]))
                        for block, first in TIMINGS.items()}
        self.timed = 0
    def bench(self, launcher):
        self.timed += 1
        return next(self.timings[launcher.config.kwargs["XBLOCK"]])
    def benchmark_all_configs(self): return {each: self.bench(each) for each in self.launchers}
    def _create_compile_meta(self, config): raise OSError("ptxas was killed")

class Descent(Tuner):
    _should_coordesc_tune, heuristic_type, deterministic_mode, compile_id = True, None, False, None
    is_backward = False
    def _precompile_config(self, config):
        return SimpleNamespace(make_launcher=lambda: Launcher(config))
    def _coordinate_descent_tuning(self, launcher):
        self.timed, best = 1, triton.Config({"XBLOCK": 8})
        self.save_cache_hook(best, 0, found_by_coordesc=True)
        return Launcher(best)

def main():
    with fresh_cache():
        path = os.path.join(os.environ["TORCHINDUCTOR_CACHE_DIR"], "ab", KERNEL + ".py")
        configs = [triton.Config({"XBLOCK": block}) for block in TIMINGS]
        configs, cache, _ = heuristics.check_autotune_cache(configs, path, META)
        if KERNEL == "descent":
            # PyTorch 2.11 searches again for a cached graph's kernel that has one configuration.
            tuner = Descent([triton.Config({"XBLOCK": 1})], cache)
            found = tuner.coordinate_descent_tuning(tuner.launchers[0])
            return found.config.kwargs["XBLOCK"], tuner.timed > 0
        tuner = Tuner(configs, cache)
        if FAILS:
            try: tuner._precompile_config(configs[0])
            except OSError: del tuner.launchers[0]
        if len(configs) > 1:
            tuner.autotune_to_one_config()
        return tuner.launchers[0].config.kwargs["XBLOCK"], tuner.timed > 0
"""
STEADY = {1: [1.0], 2: [2.0], 4: [3.0]}


@pytest.fixture
def tune(fake_gpus):
    """Gives the block that was chosen, and whether anything was timed."""
    with runner(kiln_flags=[]) as kiln:

        def run(kernel, timings=STEADY, gpu=0, fails=False):
            settings = f"KERNEL, TIMINGS, GPU, FAILS = {(kernel, timings, gpu, fails)}\n"
            result = kiln(".", {"program.py": "inf = float('inf')\n" + settings + PROGRAM})
            return result.get("error") or tuple(result["answer"])

        yield run


def test_a_choice_is_shared_only_if_it_is_sound(tune):
    assert [tune("steady"), tune("steady")] == [(1, True), (1, False)]
    assert tune("steady", {1: [3.0], 2: [2.0], 4: [1.0]}, gpu=1) == (4, True)

    assert [tune("descent"), tune("descent")] == [(8, True), (8, False)]

    tune("disturbed", {**STEADY, 1: [50.0, 1.0]})
    assert tune("disturbed") == (1, False)

    assert [tune("failed", fails=True), tune("failed")] == [(2, True), (1, True)]
    tune("endless", {block: [float("inf")] for block in STEADY})
    assert tune("endless") == (1, True)


CACHED_KERNEL = """
import os, pathlib
from torch._inductor import async_compile, codecache
from torch._inductor.runtime import compile_tasks

def main():
    # PyTorch 2.11 ships a ptxas, and looks for it from this module's place.
    compile_tasks.__file__ = os.path.abspath("torch/_inductor/runtime/compile_tasks.py")
    pathlib.Path("torch/bin").mkdir(parents=True)
    pathlib.Path("torch/bin/ptxas").touch(0o755)
    async_compile.CompiledTritonKernels.save("source", codecache.LambdaFuture(lambda: None))
    async_compile.AsyncCompile().triton("kernel", "source")
    return os.environ.get("TRITON_PTXAS_PATH")
"""


def test_later_kernels_get_the_same_ptxas_after_a_cached_kernel_as_after_a_compile():
    with runner(kiln_flags=[]) as kiln:
        assert str(kiln(".", {"program.py": CACHED_KERNEL})["answer"]).endswith("torch/bin/ptxas")
