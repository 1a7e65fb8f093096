"""Times a tuner's configurations briefly, and then times in full only those that may win.

Triton's tuner compares its timings only once it has them all. So before it gets the last, the lists
that it holds for the finalists are given their full timings.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from .timings import Measurement, Timing, times_in

# A configuration whose brief timing is this many times the best is a clear loser.
_CLEAR_LOSS = 1.1
# In milliseconds. For a slower kernel, a brief timing has nearly as many launches as a full one.
_MAX_TIME_OF_QUICK_KERNEL = 2.0


@dataclasses.dataclass
class _Entrant:
    config: Any
    # The very list that the tuner holds.
    timing: list[float]
    is_brief: bool
    is_new: bool


class Heats:
    """The timings of one pass over a tuner's configurations."""

    def __init__(self) -> None:
        self._entrants: list[_Entrant] = []

    def _best(self) -> float:
        return min(each.timing[0] for each in self._entrants)

    def allows_brief_timing(self) -> bool:
        """The first timing is a full one, which also brings an idle GPU up to speed."""
        return bool(self._entrants) and self._best() <= _MAX_TIME_OF_QUICK_KERNEL

    def add(self, config: Any, timing: Timing, measured: Measurement | None) -> None:
        if type(timing) is list and times_in(timing):
            is_brief, is_new = (measured.is_brief, measured.is_new) if measured else (False, False)
            self._entrants.append(_Entrant(config, timing, is_brief, is_new))

    def run_final(
        self, warm_up: Callable[[Any], object], time_fully: Callable[[Any], Timing]
    ) -> None:
        """Afterwards, the best timing is a full one."""
        if not self._entrants:
            return
        near = _CLEAR_LOSS * self._best()
        # A stored brief timing has already lost a final, and matters only if it would now win.
        finalists = [each for each in self._entrants if each.is_new and each.timing[0] < near]
        # A GPU slows down under a long load, which would favour whichever finalist came first.
        if len(finalists) > 1 and (
            first := next((each for each in finalists if each.is_brief), None)
        ):
            warm_up(first.config)
        while True:
            best = min(self._entrants, key=lambda each: each.timing[0])
            finalist = next((each for each in (*finalists, best) if each.is_brief), None)
            if finalist is None:
                self._entrants = []
                return
            finalist.timing[:], finalist.is_brief = time_fully(finalist.config), False
