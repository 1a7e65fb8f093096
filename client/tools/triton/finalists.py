"""Times a tuner's configurations briefly, and then times in full only those that may win.

Triton's tuner compares its timings only once it has them all, and each timing is a list. So just
before the tuner gets the last timing, the close configurations (the finalists) are timed in full,
and their lists are overwritten in place.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from . import timings
from .timings import Measurement, Timing, times_in

# A configuration whose brief timing is this many times the best is a clear loser.
_CLEAR_LOSS = 1.1
# In milliseconds. For a slower kernel, a brief timing has nearly as many launches as a full timing.
_MAX_TIME_OF_QUICK_KERNEL = 2.0


@dataclasses.dataclass
class _Entrant:
    config: Any
    # The same list object that the tuner holds, so that the tuner sees any change to it.
    timing: list[float]
    # None if the timing was trusted without a launch, or was not served.
    source: timings.Source | None
    is_brief: bool
    # True if this run took the timing, but not in the final.
    is_new: bool


class Heats:
    """Collects the timings of one pass over a tuner's configurations, and retimes the finalists."""

    def __init__(self) -> None:
        self._entrants: list[_Entrant] = []

    def _best(self) -> _Entrant:
        return min(self._entrants, key=lambda each: each.timing[0])

    def allows_brief_timing(self) -> bool:
        """Returns whether the next configuration may be timed briefly.

        The first configuration is timed in full, which also brings an idle GPU up to speed.
        """
        return bool(self._entrants) and self._best().timing[0] <= _MAX_TIME_OF_QUICK_KERNEL

    def add(self, config: Any, timing: Timing, measured: Measurement | None) -> None:
        if type(timing) is list and times_in(timing):
            known = measured or Measurement(timing)
            entrant = _Entrant(config, timing, known.source, known.is_brief, known.is_new)
            self._entrants.append(entrant)

    def run_final(self, on_new_timing: Callable[[Any], None]) -> None:
        """Times the finalists in full, and continues until the best timing is not marked as brief.

        Calls `on_new_timing` with each configuration whose timing was replaced.
        """
        if not self._entrants:
            return

        def time_fully(entrants: list[_Entrant]) -> None:
            timed = {each.source: each for each in entrants if each.source}
            for entrant, timing in zip(timed.values(), timings.time_in_turns(list(timed))):
                entrant.timing[:], entrant.is_brief, entrant.is_new = timing, False, False
                on_new_timing(entrant.config)

        near = _CLEAR_LOSS * self._best().timing[0]
        # A stored brief timing has already lost a final, and matters only if it would now win.
        finalists = [each for each in self._entrants if each.is_new and each.timing[0] < near]
        has_final = any(each.is_brief for each in finalists)
        if has_final:
            time_fully(finalists)
        # A timing from before the final may be low only because the GPU was cooler then.
        while self._best().is_brief or (has_final and self._best().is_new):
            time_fully([self._best()])
