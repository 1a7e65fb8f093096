"""One framework's entries: finding them, storing them, and the leases in between."""

from __future__ import annotations

import hashlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple, TypeVar

from .relay import LEASE, LOOK_UP, STORE, Call, Outputs

_Result = TypeVar("_Result")

# Raising this number stops all stored entries of Triton, Inductor and JAX from answering.
_KEY_VERSION = 2


class Key(NamedTuple):
    digest: bytes
    # For listings.
    name: str
    # Whether the summary counts it as a compile. Launchers and tunings are counted apart.
    main: bool


def key_of(name: str, *parts: object, main: bool = False) -> Key:
    text = json.dumps([_KEY_VERSION, name, *parts])
    return Key(hashlib.sha256(text.encode()).digest(), name[:200], main)


class NotServed(Exception):
    """Leaves one piece of work to the framework. The message tells the user why."""


class _Leases(threading.local):
    # Of the innermost scope of this thread. None outside any.
    held: dict[Key, Call] | None = None


class Tool:
    def __init__(self, name: str) -> None:
        self.name = name
        self.has_given_up = False
        self._leases = _Leases()
        self._missed_at: dict[Key, float] = {}

    def fall_back(self, reason: str) -> None:
        """Counts work that Kiln cannot serve. `kiln run` says each reason once."""
        with closing(Call()) as call:
            call.ask([self.name, reason])

    def give_up(self, problem: Exception) -> None:
        """Gives up one piece of work for NotServed, and the whole process's for any surprise."""
        if isinstance(problem, NotServed):
            self.fall_back(str(problem))
        elif not self.has_given_up:
            self.has_given_up = True
            self.fall_back(f"Kiln does not know this release: {problem!r}")

    def attempt(self, work: Callable[[], _Result]) -> _Result | None:
        """For all that looks into the framework, whose surprises must not reach the program."""
        try:
            return None if self.has_given_up else work()
        except Exception as problem:
            self.give_up(problem)
            return None

    @contextmanager
    def leases(self) -> Iterator[None]:
        """A lease is taken only within this, and ends with it, whatever became of the compile."""
        outer = self._leases.held
        held: dict[Key, Call] = {}
        self._leases.held = held
        try:
            yield
        finally:
            self._leases.held = outer
            for call in held.values():
                call.close()

    def find(self, key: Key, *, lease: bool = False) -> Outputs:
        """Empty for a miss. With `lease`, others then wait until `store`, or the scope's end."""
        held = self._leases.held if lease else None
        if held is not None and key in held:
            return {}
        call, outputs = Call(), None
        try:
            outputs = call.ask(self._request(LOOK_UP if held is None else LEASE, key))
        finally:
            if held is not None and outputs == {}:
                held[key] = call
            else:
                call.close()
        if not outputs:
            self._missed_at[key] = time.monotonic()
        return outputs

    def store(self, key: Key, outputs: Outputs, *, timed: bool = True) -> None:
        """If `timed`, a hit counts the time since the miss as saved."""
        now = time.monotonic()
        seconds = now - self._missed_at.pop(key, now)
        fields: list[int | str | bytes] = [int(seconds * 1e6) if timed else 0, len(outputs)]
        for name, data in outputs.items():
            fields += [name, data]
        leased = (self._leases.held or {}).pop(key, None)
        with closing(leased or Call()) as call:
            call.ask(fields if leased else [*self._request(STORE, key), *fields])

    def _request(self, mode: int, key: Key) -> list[int | str | bytes]:
        return [self.name, "", mode, key.digest, key.name, key.main]
