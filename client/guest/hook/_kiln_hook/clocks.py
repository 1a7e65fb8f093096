"""Two clocks that measure the time a hit will save. They skip work that a hit must do too."""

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
    """Returns seconds of wall time. Only the difference of two readings in one thread is useful."""
    return time.monotonic() - _paused.wall_seconds


def cpu() -> float:
    """Like `wall`, but returns this thread's CPU time, without waits and child processes."""
    return time.thread_time() - _paused.cpu_seconds


@contextmanager
def paused() -> Iterator[None]:
    """Subtracts a block's time from both clocks when it ends. Inside the block they still run."""
    wall_before, cpu_before = wall(), cpu()
    try:
        yield
    finally:
        _paused.wall_seconds = time.monotonic() - wall_before
        _paused.cpu_seconds = time.thread_time() - cpu_before
