"""Intercepts Triton's benchmarkers, such as `do_bench`, while a tuner times a configuration.

A tuner's `do_bench` may be the program's own function, which may have effects or wait for other
ranks. So that function always runs, and only its calls of Triton's benchmarkers are served.
"""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
import os
import threading
from typing import Any

from _kiln_hook.entries import NotServed
from _kiln_hook.patching import Call, Function, wrap

from . import launches, loaded, package_of, sweeps, timings, tool
from .parallel import Tuning
from .switches import TRUE_WORDS, knob, require_on
from .timings import Benchmark, Candidate, Measurement, Precision, Timing


@dataclasses.dataclass
class _Trial:
    """One call of a tuner's `_bench`."""

    candidate: Candidate
    call: Call
    precision: Precision = Precision.FULL
    sweep: sweeps.Sweep | None = None
    # How many times a benchmarker has been called, and, in a sweep, the timing that it gave.
    benchmarks: int = 0
    timing: Timing = None
    # None if the timing was trusted, or was not served.
    measured: Measurement | None = None


class _Current(threading.local):
    trial: _Trial | None = None
    sweep: sweeps.Sweep | None = None
    tuning: Tuning | None = None


class _WithBenchmarker:
    """A proxy for a tuner, with a different `do_bench`."""

    def __init__(self, tuner: Any, do_bench: Function) -> None:
        self._tuner, self.do_bench = tuner, do_bench

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tuner, name)


_current = _Current()


def _under(trial: _Trial | None, work: Function) -> Any:
    outer, _current.trial = _current.trial, trial
    try:
        return work()
    finally:
        _current.trial = outer


def _measure(trial: _Trial, function: Function, bound: inspect.BoundArguments) -> Timing:
    trial.benchmarks += 1
    benchmark = tool.attempt(lambda: Benchmark(function, bound, trial.benchmarks))
    if benchmark is None:
        return function(*bound.args, **bound.kwargs)
    candidate, sweep = trial.candidate, trial.sweep
    # A program's function around the launch may have effects, so that launch is never left out.
    is_tritons = getattr(benchmark.launch, "__module__", None) == trial.call.original.__module__
    if sweep is None or not is_tritons or trial.benchmarks > 1:
        trial.measured = timings.measure(candidate, benchmark, trial.precision)
        return trial.measured.timing

    def bench(config: Any, do_bench: Function) -> Any:
        return _bench(trial.call, _WithBenchmarker(candidate.tuner, do_bench), config)

    trial.timing = tool.attempt(lambda: sweep.trusted_timing(candidate, benchmark, bench))
    if trial.timing is None:
        measured = trial.measured = timings.measure(candidate, benchmark, trial.precision)
        trial.timing = measured.timing
        if measured.confirmed is not None:
            tool.attempt(lambda: sweep.confirm(candidate.package, measured, benchmark))
    return copy.copy(trial.timing)


def _bench(call: Call, tuner: Any, config: Any) -> Timing:
    """Runs Triton's `_bench` with the same arguments for another configuration."""
    return call.original(tuner, *call["args"], config=config, **call["meta"])


def _served(function: Function) -> Function:
    signature = inspect.signature(function)

    # This cannot use `wrap`, which would mistake a launch's error for a fault in the hook.
    @functools.wraps(function)
    def benchmarker(*arguments: Any, **keywords: Any) -> Any:
        trial = _current.trial
        try:
            bound = signature.bind(*arguments, **keywords) if trial else None
        except TypeError:
            # The original function will reject these arguments with its own error.
            bound = None
        if trial is None or bound is None:
            return function(*arguments, **keywords)
        return _under(None, functools.partial(_measure, trial, function, bound))

    return benchmarker


def patch_testing(module: Any) -> None:
    for name, function in list(vars(module).items()):
        if name.startswith("do_bench") and inspect.isfunction(function):
            setattr(module, name, _served(function))


def _require_wanted(package: str) -> None:
    require_on(package)
    knobs = getattr(loaded(package, "knobs"), "autotuning", None)
    if "cache" in getattr(knobs, "__dict__", ()):
        is_wanted = bool(knob(package, "autotuning", "cache"))
    else:
        is_wanted = os.environ.get("TRITON_CACHE_AUTOTUNING", "1").lower() in TRUE_WORDS
    if not is_wanted:
        raise NotServed("Triton has been told not to cache its tunings", "switched_off")


def _candidate_of(package: str, call: Call) -> Candidate:
    declared = inspect.getfullargspec(inspect.unwrap(call.original))
    arguments, keywords = call.get(declared.varargs or ""), call.get(declared.varkw or "")
    return Candidate(package, call["self"], call["config"], arguments or (), keywords or {})


def _start(candidate: Candidate, call: Call) -> _Trial:
    _require_wanted(candidate.package)
    tuner = candidate.tuner
    # A driver may bring a benchmarker that `patch_testing` has not seen.
    if candidate.has_tritons_benchmarker and not hasattr(tuner.do_bench, "__wrapped__"):
        tuner.do_bench = _served(tuner.do_bench)
    return _Trial(candidate, call)


def _tuning_of(tuner: Any) -> Tuning:
    """Returns the tuner's current Tuning.

    If a subclass has not called `prune_configs`, its configurations are unknown, and the result is
    a new Tuning that lists none.
    """
    tuning = _current.tuning
    return tuning if tuning is not None and tuning.tuner is tuner else Tuning(tuner, [])


def _precision_for(candidate: Candidate, tuning: Tuning) -> Precision:
    """Returns how precisely the configuration must be timed.

    Brief timings need Triton's own loop and benchmarker, since only those are known to use nothing
    but the lowest timing.
    """
    package = candidate.package
    is_watched = knob(package, "autotuning", "print") or knob(package, "autotuning", "listener")
    is_tritons_loop = sweeps.configurations_of_caller(package) is tuning.configurations
    if is_watched or not (is_tritons_loop and candidate.has_tritons_benchmarker):
        return Precision.FULL
    return Precision.BRIEF if tuning.heats.allows_brief_timing() else Precision.AS_STORED


def _enter_in_heats(trial: _Trial, tuning: Tuning, result: Timing) -> None:
    candidate = trial.candidate

    def retract(config: Any) -> None:
        if trial.sweep:
            trial.sweep.retract(config)

    tuning.heats.add(candidate.config, result, trial.measured)
    if candidate.config is tuning.configurations[-1]:
        # An error of a launch or of a hook is the program's, as it is in any other timing.
        with trial.call.raising_as_its_own():
            tuning.heats.run_final(retract)


def _sweep_of(candidate: Candidate) -> sweeps.Sweep | None:
    """Returns the current Sweep, or None if no launch may be skipped, as when a user watches."""
    if knob(candidate.package, "autotuning", "print"):
        return None
    configurations, sweep = sweeps.configurations_of_caller(candidate.package), _current.sweep
    if sweep is None or sweep.configurations is not configurations:
        if not launches.run_only_tritons_code(candidate, configurations):
            return None
        sweep = sweeps.Sweep(configurations)
    is_next = any(each is candidate.config for each in configurations[sweep.position :][:1])
    return sweep if is_next else None


def _finish(trial: _Trial, result: Any) -> None:
    if not trial.benchmarks and timings.times_in(result):
        tool.fall_back("an autotuner has a do_bench that does not call Triton's")
    if sweep := trial.sweep:
        # A program's function that alters a timing could choose a kernel that was not checked.
        if trial.benchmarks != 1 or not timings.times_in(result) or result != trial.timing:
            sweep.retract(trial.candidate.config)
        sweep.advance()
        _current.sweep = sweep if sweep.position < len(sweep.configurations) else None


def _serve_bench(package: str, tuner_class: Any, *, is_tritons: bool) -> None:
    @wrap(tool, tuner_class, "_bench", "self", "config", any_arguments=True)
    def _(call: Call) -> Any:
        if knob(package, "runtime", "interpret"):
            return call()
        candidate, tuning = _candidate_of(package, call), _tuning_of(call["self"])
        with tool.scope(candidate.name, auxiliary=True), tuning.trying(candidate):
            trial = tool.attempt(lambda: _start(candidate, call))
            # A subclass may pass the call on to Triton's method, or time nothing.
            if trial and is_tritons:
                trial.sweep, _current.sweep = _sweep_of(candidate), None
                trial.precision = _precision_for(candidate, tuning)
            with timings.noting_launches(candidate.tuner.fn, tuning.on_launch):
                result = _under(trial, call)
                # A hook may have launched another tuned kernel.
                _current.tuning = tuning
                if trial and trial.precision is not Precision.FULL:
                    _enter_in_heats(trial, tuning, result)
            if trial and is_tritons:
                _finish(trial, result)
            return result

    tuner_class._bench.kiln_is_served = True


def patch_autotuner(module: Any) -> None:
    package = package_of(module.__name__)
    _serve_bench(package, module.Autotuner, is_tritons=True)

    @wrap(tool, module.Autotuner, "prune_configs", "self", any_arguments=True)
    def _(call: Call) -> Any:
        configurations = call()
        is_listed = isinstance(configurations, (list, tuple))
        _current.tuning = Tuning(call["self"], configurations if is_listed else [])
        return configurations

    @wrap(tool, module.Autotuner, "__init__", "self", any_arguments=True)
    def _(call: Call) -> Any:
        # A subclass may have a `_bench` of its own, which calls a benchmarker by itself.
        for subclass in type(call["self"]).__mro__:
            bench: Any = vars(subclass).get("_bench")
            is_new = inspect.isfunction(bench) and not hasattr(bench, "kiln_is_served")
            if is_new and {"self", "config"} <= inspect.signature(bench).parameters.keys():
                _serve_bench(package, subclass, is_tritons=False)
        return call()
