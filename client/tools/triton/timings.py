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
from _kiln_hook.keys import DERIVED, Key, key_of
from _kiln_hook.patching import Call, Function, wrap

from . import tool
from .switches import is_on, knob

# In milliseconds. Triton's defaults are 25 and 100.
_BRIEF = {"warmup": 0, "rep": 1}
# A brief timing confirms the stored one if they differ by no more than their scatter explains, and
# by at most this share. On an H100, brief timings are 2 to 10% below full ones.
_MAX_NOISE = 0.1
# Up to this share the stored timing is kept, but this run goes by its own brief one.
_MAX_DRIFT = 0.25
_TRUE = ("1", "true", "on", "yes", "y")


def _keeps_tunings(tuner: Any) -> bool:
    knobs = getattr(sys.modules.get("triton.knobs"), "autotuning", None)
    if "cache" in getattr(knobs, "__dict__", ()):
        is_wanted = bool(knob("autotuning", "cache"))
    else:
        is_wanted = os.environ.get("TRITON_CACHE_AUTOTUNING", "1").lower() in _TRUE
    return (
        is_wanted
        and is_on()
        and not knob("runtime", "interpret")
        # A user's own may have effects, or wait for other ranks.
        and getattr(tuner.do_bench, "__module__", "").startswith("triton.")
    )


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
    return is_list and all(isinstance(each, float) and 0 < each < math.inf for each in result)


def _differ(first: list[float], second: list[float], share: float) -> bool:
    return not math.isclose(first[0], second[0], rel_tol=share)


def _noise(*timings: list[float]) -> float:
    """The share by which these may differ by chance, judged by the spread of their quantiles."""
    return min(_MAX_NOISE, 3 * sum((max(each) - min(each)) / each[0] for each in timings))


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

    def __init__(self, call: Call) -> None:
        self._tuner = tuner = call["self"]
        self._config = call["config"]
        self._given = {**dict(zip(tuner.arg_names, call["args"])), **call["meta"]}
        self._brief = _brief_benchmarker(tuner)
        self.kernel = _NotingKernel(tuner.fn)

    def _key(self, how: dict[str, Any]) -> Key | None:
        tuner, compiled = self._tuner, self.kernel.compiled
        gpu = host.gpu_model(sys.modules["triton"].runtime.driver.active.get_current_device())
        if gpu is None or not isinstance(getattr(compiled, "kernel", None), bytes):
            return None
        # The numbers among the metadata say how the cubin is launched.
        metadata = compiled.metadata._asdict().items()
        launch = {k: v for k, v in metadata if isinstance(v, int) or k == "cluster_dims"}
        tuners_key = [_describe(self._given[name]) for name in tuner.keys if name in self._given]
        types = {k: str(v.dtype) for k, v in sorted(self._given.items()) if hasattr(v, "dtype")}
        method = [tuner.do_bench.__qualname__, bool(tuner.use_cuda_graph), repr(how)]
        cubin = hashlib.sha256(compiled.kernel).hexdigest()
        parts = [cubin, launch, gpu, tuners_key, types, str(self._config), method]
        return key_of(compiled.name, [(DERIVED, "an input", ["timing", *parts])], auxiliary=True)

    def _find(self, key: Key) -> Any:
        found = tool.get(key, lease=not host.in_process_group())
        return json.loads(found["timing.json"]) if found else None

    def measure(self, launch: Function, *arguments: Any, **keywords: Any) -> Any:
        """Stands for the tuner's `do_bench`. A kernel that cannot be built or run raises here."""
        measure_fully = functools.partial(self._tuner.do_bench, launch, *arguments, **keywords)
        if arguments or set(keywords) != {"quantiles"}:
            return measure_fully()
        launch()
        key = tool.attempt(lambda: self._key(keywords))
        if key is None:
            return measure_fully()
        stored: Any = tool.attempt(lambda: self._find(key))
        # So few launches are easily disturbed, and a second try costs far less than a full one.
        for _ in range(2 if _is_timing(stored) else 0):
            brief = self._brief(launch, **keywords)
            if _is_timing(brief) and not _differ(brief, stored, _MAX_DRIFT):
                return brief if _differ(brief, stored, _noise(brief, stored)) else stored
        measured = measure_fully()
        if _is_timing(measured) and (
            not _is_timing(stored) or _differ(measured, stored, _MAX_DRIFT)
        ):
            tool.attempt(lambda: tool.put(key, {"timing.json": json.dumps(measured).encode()}))
        return measured


def patch_autotuner(module: Any) -> None:
    @wrap(tool, module.Autotuner, "_bench", "args", "config", "meta")
    def _(call: Call) -> Any:
        if not _keeps_tunings(call["self"]):
            return call()
        timing = _Timing(call)
        # Another thread may be using the tuner, so a copy is changed.
        tuner = copy.copy(call["self"])
        tuner.fn, tuner.do_bench = timing.kernel, timing.measure
        with tool.scope():
            return call(self=tuner)
