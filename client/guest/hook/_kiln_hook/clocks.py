"""Two clocks for the time that a hit will save. They stand still for work that a hit does too."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Paused(threading.local):
    wall_seconds = 0.0
    cpu_seconds = 0.0


_paused = _Paused()


def wall() -> float:
    """Seconds of real time. Only the difference of two readings in one thread has a meaning."""
    return time.monotonic() - _paused.wall_seconds


def cpu() -> float:
    """As `wall`, for this thread's processor time. It leaves out waits and child processes."""
    return time.thread_time() - _paused.cpu_seconds


@contextmanager
def paused() -> Iterator[None]:
    """Takes a block's time off both clocks when the block ends, so they still run within it."""
    wall_before, cpu_before = wall(), cpu()
    try:
        yield
    finally:
        _paused.wall_seconds = time.monotonic() - wall_before
        _paused.cpu_seconds = time.thread_time() - cpu_before
