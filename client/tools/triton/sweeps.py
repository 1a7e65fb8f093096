"""Skips a tuner's losing configurations, once two runs have agreed on their timings.

To check a timing, a run must first put its configuration through Triton's front end, and that is
most of a warm start. So a run whose checks confirm an earlier run's timings stores them together.
Later runs with the same inputs check only the fastest of them, and trust the rest if its code and
its time are the same. A configuration that has failed, or that only one run has timed, is still
tried.
"""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple

from _kiln_hook import PACKAGE, files
from _kiln_hook.keys import DERIVED, Key, key_of
from _kiln_hook.patching import Function

from . import launches, loaded, package_of, pipeline, timings, tool
from .timings import Benchmark, Candidate, Measurement, Timing

_SWEEP_FILE = "sweep.json"
# Runs Triton's `_bench` for a configuration, with this function in place of the tuner's `do_bench`.
Bench = Callable[[Any, Function], Any]


class Confirmed(NamedTuple):
    """A timing on which two runs have agreed, with the kernel and the benchmarker that gave it."""

    timing: Timing
    kernel: list[object]
    method: list[object]


def _key_of_sweep(
    candidate: Candidate, configurations: Sequence[Any], method: object
) -> Key | None:
    package = candidate.package
    described = launches.describe(candidate, configurations)
    if described is None:
        return None
    target = sys.modules[package].runtime.driver.active.get_current_target()
    backend = loaded(package, "compiler.compiler").make_backend(target)
    fields, _ = pipeline.describe(package, backend)
    libraries = [files.digest(path) for _, path in backend.parse_options({}).extern_libs]
    inputs = [described, repr(target), libraries, method]
    fields += [*candidate.circumstances(), (DERIVED, "the sweep", inputs)]
    return key_of(f"timings of {candidate.tuner.base_fn.__name__}", fields, auxiliary=True)


def configurations_of_caller(package: str) -> Sequence[Any]:
    """Returns the configurations that Triton's `run` is timing, or () for any other caller."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and package_of(frame.f_globals.get("__name__")) == PACKAGE:
        frame = frame.f_back
    while frame is not None and frame.f_globals.get("__name__") == f"{package}.runtime.autotuner":
        if isinstance(found := frame.f_locals.get("pruned_configs"), (list, tuple)):
            return found
        frame = frame.f_back
    return ()


class Sweep:
    """Looks up and stores the confirmed timings of one tuner's pass over its configurations."""

    def __init__(self, configurations: Sequence[Any]) -> None:
        self.configurations = configurations
        # The index of the configuration that is being timed.
        self.position = 0
        self._has_looked_up = False
        # None if the launches cannot be described.
        self._key: Key | None = None
        # Timings by the configuration's index: those that were in the cache, those that this run
        # uses without a launch, and those that it will store.
        self._stored: dict[int, Confirmed] = {}
        self._trusted: dict[int, Confirmed] = {}
        self._confirmed: dict[int, Confirmed] = {}

    def _winner_holds(self, benchmark: Benchmark, bench: Bench) -> bool:
        index = min(self._stored, key=lambda each: self._stored[each].timing)
        winner = self._stored[index]

        def check(launch: Function, **_: Any) -> bool:
            is_same = timings.identity(timings.launch_once(launch)) == winner.kernel
            return is_same and benchmark.check(launch, winner.timing) is not None

        # Errors are ignored, since the tuner meets them when it reaches this configuration.
        with contextlib.suppress(Exception):
            return bench(self.configurations[index], check) is True
        return False

    def _look_up(self, candidate: Candidate, benchmark: Benchmark, bench: Bench) -> None:
        # With no key, every configuration is launched, which raises any error of the program's.
        with contextlib.suppress(Exception):
            self._key = _key_of_sweep(candidate, self.configurations, benchmark.method)
        if self._key is None:
            return
        with contextlib.suppress(KeyError, TypeError, ValueError):
            items = json.loads(tool.probe(self._key)[_SWEEP_FILE])
            self._stored = {index: Confirmed(*item) for index, item in items}
        if self._stored and self._winner_holds(benchmark, bench):
            self._trusted = self._stored

    def trusted_timing(self, candidate: Candidate, benchmark: Benchmark, bench: Bench) -> Timing:
        """Returns the current configuration's trusted timing, or None if it must be launched."""
        if not self._has_looked_up:
            self._has_looked_up = True
            self._look_up(candidate, benchmark, bench)
        trusted = self._trusted.get(self.position)
        if trusted is None or trusted.method != benchmark.method:
            return None
        self._confirmed[self.position] = trusted
        return trusted.timing

    def confirm(self, package: str, measured: Measurement, benchmark: Benchmark) -> None:
        if self._key is not None and timings.is_fresh(package, measured.compiled):
            kernel = timings.identity(measured.compiled)
            self._confirmed[self.position] = Confirmed(measured.confirmed, kernel, benchmark.method)

    def retract(self, config: Any) -> None:
        for index, each in enumerate(self.configurations):
            if each is config:
                self._confirmed.pop(index, None)

    def advance(self) -> None:
        self.position += 1
        is_done = self.position == len(self.configurations)
        if is_done and self._key is not None and self._confirmed != self._stored:
            tool.note(self._key, {_SWEEP_FILE: json.dumps(list(self._confirmed.items())).encode()})
