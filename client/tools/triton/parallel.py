"""Compiles all of a tuner's configurations at once, and lets the tuner time them afterwards.

Triton's tuner runs unchanged, with its hooks and its errors. When one of its compiles misses, the
later configurations go to workers, and the tuner finds their outputs ready when it reaches them.
"""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Iterator, Sequence
from typing import Any

from _kiln_hook import cores
from _kiln_hook.entries import Outputs
from _kiln_hook.keys import Key
from _kiln_hook.relay import Connection

from . import batch, kernels, launches, recipes
from .batch import Batch, Result
from .finalists import Heats
from .inputs import Describer, is_tritons
from .switches import knob
from .timings import Candidate

_STDERR = 2


class _Stopped(BaseException):
    """Ends a rehearsal. Neither the hook nor Triton catches a BaseException like this."""


class _Rehearsal(kernels.Assistant):
    """A dry run that finds what a configuration would compile, without the kernel's hooks."""

    def __init__(self) -> None:
        # None if Triton has the kernel already.
        self.compile: recipes.Compile | None = None

    def before_front_end(self, compile: recipes.Compile) -> None:
        self.compile = compile
        raise _Stopped

    def run(self, candidate: Candidate) -> None:
        *heuristics, kernel = launches.layers_of(candidate)

        def compile_and_stop(*arguments: Any, **keywords: Any) -> None:
            kernel.compile(*arguments, **keywords)
            raise _Stopped

        stand_in = copy.copy(kernel)
        stand_in.pre_run_hooks, stand_in.compile = [], compile_and_stop
        stand_in._call_hook = lambda *arguments, **keywords: None
        candidate = _with_block_shapes(candidate)
        own = launches.own_arguments(candidate, heuristics)
        with contextlib.suppress(_Stopped), kernels.assisted_by(self):
            keywords = {**candidate.keywords, **own, "warmup": True}
            type(kernel).run(stand_in, *candidate.arguments, **keywords)


def _with_block_shapes(candidate: Candidate) -> Candidate:
    """Returns the candidate with the block shapes that its `pre_hook` gives tensor descriptors.

    The block shapes are compiled into the kernel.

    The hook is run on copies of the descriptors, and is given no tensor. Triton's own benchmarker
    calls the hook as often as its time allows, so the program cannot count on the number of calls.
    """
    values = candidate.given.values()
    copies = {id(each): copy.copy(each) for each in values if hasattr(each, "block_shape")}
    if not (copies and candidate.config.pre_hook and candidate.has_tritons_benchmarker):
        return candidate
    candidate = candidate._replace(
        arguments=[copies.get(id(each), each) for each in candidate.arguments],
        keywords={name: copies.get(id(each), each) for name, each in candidate.keywords.items()},
    )
    given = {name: each for name, each in candidate.given.items() if not hasattr(each, "data_ptr")}
    candidate.config.pre_hook({**given, **candidate.config.all_kwargs()})
    return candidate


def _can_rehearse(candidate: Candidate) -> bool:
    kernel = launches.layers_of(candidate)[-1]
    is_plain = hasattr(kernel, "pre_run_hooks") and is_tritons(candidate.package, type(kernel).run)
    # A listener would hear of each kernel that a rehearsal finds in Triton's own folder.
    return is_plain and not knob(candidate.package, "compilation", "listener")


class Tuning(kernels.Assistant):
    """Manages the workers and the timings of one tuner's pass over its configurations.

    It is used by one thread only.
    """

    core_use = cores.TUNING

    def __init__(self, tuner: Any, configurations: Sequence[Any]) -> None:
        self.tuner, self.configurations = tuner, configurations
        self.heats = Heats()
        self._untried = list(configurations)
        self._candidate: Candidate | None = None
        self._timing: Connection | None = None
        self._has_missed = False
        self._batch: Batch | None = None
        # The configurations that the batch has and the tuner has not reached, by the job's number.
        self._jobs: dict[int, Any] = {}
        self._results: dict[bytes, Result] = {}

    @contextlib.contextmanager
    def trying(self, candidate: Candidate) -> Iterator[None]:
        """Encloses the compile and the timing of one configuration."""
        if self._candidate is not None:
            # A subclass's `_bench` has called Triton's.
            yield
            return
        self._candidate = candidate
        self._untried = [each for each in self._untried if each is not candidate.config]
        try:
            with kernels.assisted_by(self):
                self._withdraw(candidate.config)
                yield
        except BaseException:
            self._untried = []
            raise
        finally:
            self._end_timing()
            self._candidate = None
            if not self._untried:
                # The heats hold the kernel's arguments, which may be large tensors.
                self._results, self.heats = {}, Heats()
                self._close_batch()

    def on_launch(self) -> None:
        """Called after each launch. After the first, waits for the run's compiles to end.

        A benchmarker does not time its first launch, which compiles the kernel.
        """
        if self._timing is None and self._candidate is not None:
            self._timing = cores.hold(cores.TIMING)

    def outputs_for(self, key: Key) -> Outputs:
        result = self._results.pop(key.digest, None)
        if result is not None and result.printed:
            os.write(_STDERR, result.printed)
        return result.outputs if result else {}

    def on_miss(self) -> None:
        self._end_timing()
        if self._has_missed or self._candidate is None:
            return
        self._has_missed = True
        try:
            self._start_batch(self._candidate)
        except Exception:
            # The tuner then compiles each configuration by itself, as it does without Kiln.
            self._close_batch()

    def after_compile(self) -> None:
        # Until the workers have begun a job, compiling here is faster than waiting for them.
        if self._batch is not None and self._jobs and self._batch.has_begun(min(self._jobs)):
            self._collect()

    def _end_timing(self) -> None:
        if self._timing is not None:
            self._timing.close()
        self._timing = None

    def _close_batch(self) -> None:
        if self._batch is not None:
            self._batch.close()
        self._batch, self._jobs = None, {}

    def _start_batch(self, candidate: Candidate) -> None:
        if not (self._untried and batch.has_python() and _can_rehearse(candidate)):
            return
        if (worker_count := cores.workers()) < 2:
            return
        describer, jobs = Describer(candidate.package), list[recipes.Recipe]()
        for config in self._untried:
            rehearsal = _Rehearsal()
            # Errors are ignored, since the tuner meets them when it reaches this configuration.
            with contextlib.suppress(Exception):
                rehearsal.run(candidate._replace(config=config))
            if rehearsal.compile is not None:
                self._batch = self._batch or Batch(candidate.package, worker_count)
                self._jobs[len(jobs)] = config
                jobs.append(recipes.write(rehearsal.compile, describer))
        if self._batch is not None:
            self._batch.give(jobs, describer.source_files())

    def _withdraw(self, config: Any) -> None:
        for index in [index for index, each in self._jobs.items() if each is config]:
            if self._batch is not None and self._batch.withdraw(index):
                del self._jobs[index]
            else:
                self._collect()

    def _collect(self) -> None:
        """Waits for all jobs, and keeps their results.

        If the program has no hooks, each finished job's front end runs here during the wait.
        """
        jobs, self._jobs, candidate = self._jobs, {}, self._candidate
        if self._batch is None or candidate is None:
            return
        self._end_timing()
        may_go_ahead = False
        # A subclass may have configurations of its own kind.
        with contextlib.suppress(AttributeError):
            everything = [candidate.config, *self.configurations]
            may_go_ahead = launches.run_only_tritons_code(candidate, everything)
        for index, config in jobs.items():
            result = self._batch.wait_for(index)
            if result is not None:
                self._results[result.digest] = result
            # A failed compile may end the tuning, and later configurations must then print nothing.
            # So their front ends are not run early.
            may_go_ahead &= result is not None
            if may_go_ahead:
                keywords = {**candidate.keywords, **config.all_kwargs(), "warmup": True}
                with contextlib.suppress(Exception):
                    type(self.tuner.fn).run(self.tuner.fn, *candidate.arguments, **keywords)
        self._close_batch()
