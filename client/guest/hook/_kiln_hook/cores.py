"""Shares the machine's cores among a run's compiles. client/relay/cores.h has the rules."""

from __future__ import annotations

from contextlib import closing

from .relay import Connection

# The uses of a core: by a compile outside a tuner, by a tuner's own compile, and by its workers.
COMPILE, TUNING, WORKER = "compile", "tuning", "worker"
# A tuner's timing of a kernel takes no core, but waits until no compile is running.
TIMING = "timing"


def workers() -> int:
    """How many workers may compile at once, in all the processes of the run together."""
    with closing(Connection()) as connection:
        return int((connection.ask({"type": "cores"})["workers"] or [b"1"])[0])


def hold(use: str) -> Connection:
    """Waits until the work may start. Close the result when the work ends."""
    connection = Connection()
    connection.ask({"type": "cores", "use": use})
    return connection
