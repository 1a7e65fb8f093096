"""The timings of Triton's autotuner.

A timing belongs to the cubin that was timed. It may have been taken while the GPU was busy, so it
is only a claim: each run checks it with a few launches, and replaces it if it is wrong. The tuner
still compiles and launches each configuration, runs its hooks, meets its failures and chooses.
"""

from __future__ import annotations

import copy
import functools
import hashlib
import inspect
import json
import math
import os
import sys
from typing import Any

from _kiln_hook import host
from _kiln_hook.entries import NotComparable, NotServed, Outputs
from _kiln_hook.keys import COMPILER, DERIVED, GPU, OPTION, Key, each, key_of
from _kiln_hook.patching import Call, Function, wrap

from . import hints, pipeline, tool
from .switches import TRUE_WORDS, knob, require_on

# In milliseconds. Triton's defaults are 25 and 100.
_BRIEF = {"warmup": 0, "rep": 1}
# A brief timing confirms the stored one if they differ by no more than their scatter explains, and
# by at most this share. On an H100, brief timings are 2 to 10% below full ones.
_MAX_NOISE = 0.1
# Up to this share the stored timing is kept, but this run goes by its own brief one.
_MAX_DRIFT = 0.25
_TIMING_FILE = "timing.json"


def _require_servable(tuner: Any) -> None:
    require_on()
    knobs = getattr(sys.modules.get("triton.knobs"), "autotuning", None)
    if "cache" in getattr(knobs, "__dict__", ()):
        is_wanted = bool(knob("autotuning", "cache"))
    else:
        is_wanted = os.environ.get("TRITON_CACHE_AUTOTUNING", "1").lower() in TRUE_WORDS
    if not is_wanted:
        raise NotServed("Triton has been told not to cache its tunings", "switched_off")
    # A program's own function may have effects, or wait for other ranks.
    if not getattr(tuner.do_bench, "__module__", "").startswith("triton."):
        raise NotServed("an autotuner has a do_bench that is not Triton's")


def _brief_benchmarker(tuner: Any) -> Function:
    benchmark = tuner.do_bench
    # The tuner's deprecated arguments give it a lambda that has the durations built in.
    if benchmark.__module__ == "triton.runtime.autotuner":
        name = "do_bench_cudagraph" if tuner.use_cuda_graph else "do_bench"
        benchmark = getattr(sys.modules["triton.testing"], name)
    accepted = inspect.signature(benchmark).parameters
    return functools.partial(benchmark, **{k: v for k, v in _BRIEF.items() if k in accepted})


def _is_timing(result: Any) -> bool:
    """Whether these are the quantiles of a measurement that worked. The first is the median."""
    is_list = type(result) is list and len(result) > 0
    return is_list and all(isinstance(time, float) and 0 < time < math.inf for time in result)


def _differ(first: list[float], second: list[float], share: float) -> bool:
    return not math.isclose(first[0], second[0], rel_tol=share)


def _noise(*timings: list[float]) -> float:
    """The share by which these may differ by chance, judged by the spread of their quantiles."""
    return min(_MAX_NOISE, 3 * sum((max(times) - min(times)) / times[0] for times in timings))


def _read(outputs: Outputs) -> Any:
    """Returns the stored quantiles, or None if the outputs hold none."""
    try:
        timing = json.loads(outputs[_TIMING_FILE])
    except (KeyError, ValueError):
        return None
    return timing if _is_timing(timing) else None


def _compare(stored: Outputs, fresh: Outputs) -> list[str]:
    if _read(stored) is None:
        return ["format"]
    if _differ(_read(stored), _read(fresh), _MAX_DRIFT):
        raise NotComparable("a timing varies with the GPU's load")
    return []


def _describe(value: Any) -> str:
    return f"{value.dtype} {tuple(value.shape)}" if hasattr(value, "shape") else repr(value)


class _NotingKernel:
    """Stands for the kernel under a tuner, and notes which compiled kernel was launched."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self.compiled: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._kernel, name)

    def run(self, *arguments: Any, **keywords: Any) -> Any:
        self.compiled = self._kernel.run(*arguments, **keywords)
        return self.compiled


class _Timing:
    """The measuring of one configuration."""

    def __init__(self, name: str, call: Call) -> None:
        _require_servable(call["self"])
        self._name = name
        self._tuner = tuner = call["self"]
        self._config = call["config"]
        self._given = {**dict(zip(tuner.arg_names, call["args"])), **call["meta"]}
        self._brief = _brief_benchmarker(tuner)
        self.kernel = _NotingKernel(tuner.fn)

    def _key(self, how: dict[str, Any]) -> Key:
        tuner, compiled = self._tuner, self.kernel.compiled
        gpu = host.gpu_model(sys.modules["triton"].runtime.driver.active.get_current_device())
        if gpu is None or not isinstance(getattr(compiled, "kernel", None), bytes):
            raise NotServed("an autotuner times something other than a cubin on a GPU")
        # The numbers among the metadata say how the cubin is launched.
        metadata = compiled.metadata._asdict().items()
        launch = {k: v for k, v in metadata if isinstance(v, int) or k == "cluster_dims"}
        tuners_key = {k: _describe(self._given[k]) for k in tuner.keys if k in self._given}
        types = {k: str(v.dtype) for k, v in sorted(self._given.items()) if hasattr(v, "dtype")}
        method = [tuner.do_bench.__qualname__, bool(tuner.use_cuda_graph), repr(how)]
        cubin = hashlib.sha256(compiled.kernel).hexdigest()
        inputs = [cubin, launch, types, str(self._config), method]
        fields = [(GPU, "the GPU", gpu), (DERIVED, "the compiled kernel", inputs)]
        # What has changed the kernel is also why its timing misses.
        hinted = [(COMPILER, "Triton", sys.modules["triton"].__version__), *pipeline.variables()]
        hinted += hints.of_source(compiled.src, with_places=True)
        hinted += each(OPTION, {k: hints.text_of(v) for k, v in self._config.all_kwargs().items()})
        return key_of(self._name, fields + each(OPTION, tuners_key), hints=hinted, auxiliary=True)

    def measure(self, launch: Function, *arguments: Any, **keywords: Any) -> Any:
        """Stands for the tuner's `do_bench`. A kernel that cannot be built or run raises here."""
        measure_fully = functools.partial(self._tuner.do_bench, launch, *arguments, **keywords)
        if arguments or set(keywords) != {"quantiles"}:
            tool.fall_back("Kiln does not know an argument of an autotuner's do_bench")
            return measure_fully()
        launch()
        key = tool.attempt(lambda: self._key(keywords))
        if key is None:
            return measure_fully()
        stored = _read(tool.get(key, lease=not host.in_process_group()))
        # So few launches are easily disturbed, and a second try costs less than a full timing.
        for _ in range(2 if stored else 0):
            brief = self._brief(launch, **keywords)
            if _is_timing(brief) and not _differ(brief, stored, _MAX_DRIFT):
                return brief if _differ(brief, stored, _noise(brief, stored)) else stored
        measured = measure_fully()
        if _is_timing(measured) and (not stored or _differ(measured, stored, _MAX_DRIFT)):
            tool.put(key, {_TIMING_FILE: json.dumps(measured).encode()}, compare=_compare)
        return measured


def patch_autotuner(module: Any) -> None:
    @wrap(tool, module.Autotuner, "_bench", "args", "config", "meta")
    def _(call: Call) -> Any:
        if knob("runtime", "interpret"):
            return call()
        name = f"timing of {call['self'].base_fn.__name__}"
        with tool.scope(name, auxiliary=True):
            timing = tool.attempt(lambda: _Timing(name, call))
            if timing is None:
                return call()
            # Another thread may be using the tuner, so a copy is changed.
            tuner = copy.copy(call["self"])
            tuner.fn, tuner.do_bench = timing.kernel, timing.measure
            return call(self=tuner)
