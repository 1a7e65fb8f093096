"""Takes, checks and caches the timing of one configuration of Triton's autotuner.

A timing belongs to the cubin that was timed. It may have been taken while the GPU was busy, so it
is only a claim: a run checks it with a few launches, and replaces it if it is wrong.
"""

from __future__ import annotations

import contextlib
import enum
import hashlib
import inspect
import json
import math
import os
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from _kiln_hook import host
from _kiln_hook.entries import NotComparable, NotServed, Outputs
from _kiln_hook.keys import COMPILER, DERIVED, GPU, OPTION, Field, Key, each, key_of
from _kiln_hook.patching import Function

from . import hints, loaded, pipeline, tool

# In milliseconds. Triton's defaults are 25 and 100.
_BRIEF = {"warmup": 0, "rep": 1}
# The full timing of each finalist is split into this many turns. The number is even, since every
# other turn takes the finalists in reverse order.
_TURNS = 6
# A brief timing confirms a stored timing if they differ by no more than their scatter explains, and
# by at most this fraction. On an H100, brief timings are 2 to 10% below full timings.
_MAX_NOISE = 0.1
# If they differ by more, but by at most this fraction, the stored timing stays in the cache, and
# this run uses its own brief timing.
_MAX_DRIFT = 0.25
_TIMING_FILE = "timing.json"
# An entry has this file if its timing is only a brief timing. finalists.py says when that is
# enough.
_BRIEF_FILE = "brief.json"
# When the timing was taken, by the clock of the machine that took it.
_DATE_FILE = "date.json"
STARTED = time.time()

# In milliseconds: one statistic, or a list of quantiles.
Timing = Any


def times_in(timing: Timing) -> list[float]:
    """Returns a timing as a list, which is empty if the measurement failed.

    A tuner compares the first time in the list, which is a median.
    """
    times = timing if type(timing) is list else [timing]
    return times if all(isinstance(ms, float) and 0 < ms < math.inf for ms in times) else []


def _differ(first: Timing, second: Timing, share: float) -> bool:
    return not math.isclose(times_in(first)[0], times_in(second)[0], rel_tol=share)


def _noise(*timings: Timing) -> float:
    """Returns the fraction by which the timings may differ by chance, from their quantiles."""
    lists = list(map(times_in, timings))
    if len(lists[0]) == 1:
        return _MAX_NOISE
    return min(_MAX_NOISE, 3 * sum((max(times) - min(times)) / times[0] for times in lists))


def _read(outputs: Outputs, name: str = _TIMING_FILE) -> Timing:
    """Returns None unless this output holds a positive number, or a list of such numbers."""
    try:
        timing = json.loads(outputs[name])
    except (KeyError, ValueError):
        return None
    return timing if times_in(timing) else None


def _compare(stored: Outputs, fresh: Outputs) -> list[str]:
    if _read(stored) is None:
        return ["format"]
    if _differ(_read(stored), _read(fresh), _MAX_DRIFT):
        raise NotComparable("a timing varies with the GPU's load")
    return []


def _describe(value: Any) -> str:
    return f"{value.dtype} {tuple(value.shape)}" if hasattr(value, "shape") else repr(value)


class Benchmark:
    """One call of a benchmarker of Triton's, such as `do_bench`."""

    def __init__(self, function: Function, bound: inspect.BoundArguments, number: int) -> None:
        """`number` tells apart the calls that a program's function makes for one configuration."""
        bound.apply_defaults()
        self._function, self._bound = function, bound
        (self._launch_name, self.launch), *settings = bound.arguments.items()
        if not callable(self.launch):
            raise NotServed("Kiln does not know the arguments of an autotuner's do_bench")
        if bound.arguments.get("return_mode") == "all" and not bound.arguments.get("quantiles"):
            raise NotServed("an autotuner's do_bench asks for the time of every launch")
        keyed = {name: repr(value) for name, value in settings if name != "grad_to_none"}
        self.method = [function.__module__, function.__qualname__, keyed, number]

    def time_fully(self) -> Timing:
        return self._function(*self._bound.args, **self._bound.kwargs)

    def _time_with(self, changes: dict[str, Any]) -> Timing:
        """Runs the benchmarker with changed arguments, ignoring any that it does not take."""
        bound = self._bound.signature.bind(*self._bound.args, **self._bound.kwargs)
        bound.arguments.update({k: value for k, value in changes.items() if k in bound.arguments})
        return self._function(*bound.args, **bound.kwargs)

    def time_one_turn(self) -> Timing:
        given = self._bound.arguments
        return self._time_with({name: given[name] / _TURNS for name in _BRIEF if name in given})

    def _time_briefly(self, launch: Function) -> Iterator[Timing]:
        # So few launches are easily disturbed, and a second try costs less than a full timing.
        for _ in range(2):
            yield self._time_with({**_BRIEF, self._launch_name: launch})

    def check(self, launch: Function, claimed: Timing) -> Timing:
        """Returns a brief timing if it is near the claimed timing, and otherwise None."""
        for brief in self._time_briefly(launch):
            if times_in(brief) and not _differ(brief, claimed, _MAX_DRIFT):
                return brief
        return None

    def estimate(self) -> Timing:
        """Returns the lower of two brief timings, or None if the benchmarker cannot be brief."""
        if "rep" not in self._bound.arguments:
            return None
        return min(filter(times_in, self._time_briefly(self.launch)), default=None)


class _Launched(threading.local):
    compiled: Any = None


_launched = _Launched()


@contextlib.contextmanager
def noting_launches(kernel: Any, on_launch: Callable[[], None]) -> Iterator[None]:
    """Wraps `kernel.run` to keep the compiled kernel that it returns, which the tuner discards.

    Calls `on_launch` after each launch.
    """
    run, has_own_run = kernel.run, "run" in vars(kernel)

    def run_and_note(*arguments: Any, **keywords: Any) -> Any:
        _launched.compiled = run(*arguments, **keywords)
        on_launch()
        return _launched.compiled

    # `launches.run_only_tritons_code` looks through this wrapper.
    vars(run_and_note)["kiln_noted_run"] = getattr(run, "kiln_noted_run", run)
    kernel.run = run_and_note
    try:
        yield
    finally:
        _launched.compiled = None
        if has_own_run:
            kernel.run = run
        else:
            vars(kernel).pop("run", None)


def launch_once(launch: Function) -> Any:
    """Launches the kernel and returns it as compiled. Call this within `noting_launches`.

    Raises the launch's error if the kernel cannot be run.
    """
    _launched.compiled = None
    launch()
    return _launched.compiled


def identity(compiled: Any) -> list[object]:
    """Returns a digest of a kernel's cubin, and its numeric metadata, which govern its launch."""
    if not isinstance(getattr(compiled, "kernel", None), bytes):
        raise NotServed("an autotuner times something other than a cubin on a GPU")
    metadata = compiled.metadata._asdict().items()
    launch = {k: repr(v) for k, v in metadata if isinstance(v, int) or k == "cluster_dims"}
    return [hashlib.sha256(compiled.kernel).hexdigest(), launch]


def is_fresh(package: str, compiled: Any) -> bool:
    """Returns whether the kernel was written to Triton's own folder since this module was loaded.

    An older kernel may predate an edit that Triton's key overlooks.
    """
    folder = loaded(package, "runtime.cache").get_cache_manager(compiled.hash).cache_dir
    return os.path.getmtime(folder) >= STARTED


class Candidate(NamedTuple):
    """One configuration of a tuner, for one call of its kernel."""

    package: str
    tuner: Any
    config: Any
    arguments: Sequence[Any]
    keywords: dict[str, Any]

    @property
    def given(self) -> dict[str, Any]:
        """The call's arguments, by name."""
        return dict(zip(self.tuner.arg_names, self.arguments)) | self.keywords

    @property
    def has_tritons_benchmarker(self) -> bool:
        """Whether `do_bench` is Triton's, so that no program code sees the timings beforehand."""
        return getattr(self.tuner.do_bench, "__module__", None) == f"{self.package}.testing"

    @property
    def name(self) -> str:
        return f"timing of {self.tuner.base_fn.__name__}"

    def circumstances(self) -> list[Field]:
        """Returns key fields for the GPU, and for the arguments that make Triton tune again."""
        gpu = host.gpu_model(sys.modules[self.package].runtime.driver.active.get_current_device())
        if gpu is None:
            raise NotServed("an autotuner times something other than a cubin on a GPU")
        given = self.given
        tuners_key = {k: _describe(given[k]) for k in self.tuner.keys if k in given}
        types = {k: str(v.dtype) for k, v in sorted(given.items()) if hasattr(v, "dtype")}
        fields = [(GPU, "the GPU", gpu), (DERIVED, "the arguments' types", [self.package, types])]
        return fields + each(OPTION, tuners_key)


def _key(candidate: Candidate, compiled: Any, benchmark: Benchmark) -> Key:
    package, config = candidate.package, candidate.config
    inputs = [identity(compiled), str(config), benchmark.method]
    fields = [*candidate.circumstances(), (DERIVED, "the compiled kernel", inputs)]
    # A change to the kernel also makes its timing miss, so the kernel's hints apply here too.
    hinted = [(COMPILER, "Triton", sys.modules[package].__version__), *pipeline.variables(package)]
    hinted += hints.of_source(package, compiled.src, with_places=True)
    hinted += each(OPTION, {k: hints.text_of(package, v) for k, v in config.all_kwargs().items()})
    return key_of(candidate.name, fields, hints=hinted, auxiliary=True)


class Source(NamedTuple):
    """How a timing was taken and where it is stored, so that it can be taken again."""

    benchmark: Benchmark
    key: Key


class Measurement(NamedTuple):
    timing: Timing
    source: Source | None = None
    compiled: Any = None
    # None unless this run agrees with an earlier run. It is then the lower of their timings, since
    # a disturbance only adds time.
    confirmed: Timing = None
    is_brief: bool = False
    # True if this run took the timing, and did not only check it.
    is_new: bool = False


class Precision(enum.Enum):
    FULL = enum.auto()
    # A stored brief timing is accepted, but a new timing is taken in full.
    AS_STORED = enum.auto()
    BRIEF = enum.auto()


def _store(source: Source, timing: Timing, *, is_brief: bool = False) -> Measurement:
    made = {_TIMING_FILE: timing, _DATE_FILE: time.time()}
    if is_brief:
        made[_BRIEF_FILE] = True
    outputs = {name: json.dumps(made[name]).encode() for name in made}
    tool.put(source.key, outputs, compare=_compare)
    return Measurement(timing, source, is_brief=is_brief, is_new=True)


def measure(candidate: Candidate, benchmark: Benchmark, precision: Precision) -> Measurement:
    """Returns a stored timing that passes its check, or else takes and stores a new timing.

    This replaces a call of the benchmarker, and raises what the benchmarker would raise.
    """
    # The lease ends with this scope, before a program's own function can wait for other ranks.
    with tool.scope(candidate.name, auxiliary=True):
        compiled = launch_once(benchmark.launch)
        key = tool.attempt(lambda: _key(candidate, compiled, benchmark))
        if key is None:
            return Measurement(benchmark.time_fully())
        source = Source(benchmark, key)
        outputs = tool.get(key, lease=not host.in_process_group())
        is_brief = _BRIEF_FILE in outputs
        stored = None if is_brief and precision is Precision.FULL else _read(outputs)
        if stored and (brief := benchmark.check(benchmark.launch, stored)):
            timing = brief if _differ(brief, stored, _noise(brief, stored)) else stored
        elif not stored and precision is Precision.BRIEF and (brief := benchmark.estimate()):
            return _store(source, brief, is_brief=True)
        else:
            timing = benchmark.time_fully()
            if not times_in(timing):
                return Measurement(timing)
            if not stored or is_brief or _differ(timing, stored, _MAX_DRIFT):
                return _store(source, timing)
        # Only a timing from before this process started counts as a second opinion, since
        # concurrent processes may suffer the same disturbance.
        is_earlier = (_read(outputs, _DATE_FILE) or math.inf) < STARTED
        confirmed = min(timing, stored) if is_earlier else None
        return Measurement(timing, source, compiled, confirmed, is_brief)


def time_in_turns(sources: Sequence[Source]) -> list[Timing]:
    """Takes and stores a full timing of each source. The timings are lists of quantiles.

    The sources take short turns, because a GPU slows down under a long load. If they were timed one
    after the other, the first would seem fastest.
    """
    benchmarks = [source.benchmark for source in sources]
    # With several sources, this timing is discarded. It only brings the GPU to its sustained speed.
    found = [benchmarks[0].time_fully()]
    if len(benchmarks) > 1:
        turns: dict[Benchmark, list[Timing]] = {each: [] for each in benchmarks}
        for turn in range(_TURNS):
            for benchmark in reversed(benchmarks) if turn % 2 else benchmarks:
                turns[benchmark].append(benchmark.time_one_turn())
        found = [list(map(statistics.fmean, zip(*turns[each]))) for each in benchmarks]
    for source, timing in zip(sources, found):
        if times_in(timing):
            with tool.scope(source.key.name, auxiliary=True):
                # After this look-up, the new timing counts as a replacement and not as a miss.
                tool.get(source.key)
                _store(source, timing)
    return found
