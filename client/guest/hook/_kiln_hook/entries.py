"""The cache as a Python tool uses it: `Tool.get_or_make`, and its halves `get` and `put`."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from typing import Any, TypeVar

from . import clocks
from .keys import Field, Key, key_of
from .relay import Connection, Reply

_Result = TypeVar("_Result")

# What a compile made, by plain file name. No output may be empty.
Outputs = dict[str, bytes]
# For --verify: takes the stored outputs and the fresh outputs, and names the parts that differ.
# It may raise NotComparable.
Compare = Callable[[Outputs, Outputs], list[str]]


class NotServed(Exception):
    """Raised to let the framework do one compile without Kiln. The message tells the user why."""

    def __init__(self, message: str, reason: str = "unsupported") -> None:
        super().__init__(message)
        # A Miss.Reason of proto/kiln/v1/messages.proto, in lower case.
        self.reason = reason
        self.is_counted = False


class NotComparable(Exception):
    """Raised if the compiler is not deterministic, so that a difference would prove nothing."""


def differing_parts(
    read: Callable[[Outputs], Mapping[str, Any]], stored: Outputs, fresh: Outputs
) -> list[str]:
    """Returns the names of the parts that differ. This is a helper for writing a Compare.

    `read` returns an entry's parts by name, without anything that varies between runs.
    """
    ours = read(fresh)
    try:
        theirs = read(stored)
    except Exception:
        return ["format"]
    return sorted(name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name))


def _place_of(problem: Exception) -> str:
    """Returns the file and line of the exception, as words to follow its description.

    The innermost line of a tool is preferred, since shared code only reports a tool's mistake.
    """
    tools = os.path.join(os.path.dirname(__file__), "tools", "")
    innermost, in_tool, level = "", "", problem.__traceback__
    while level is not None:
        path = level.tb_frame.f_code.co_filename
        innermost = f" at {os.path.basename(path)}:{level.tb_lineno}"
        if path.startswith(tools):
            in_tool = f" at {path.removeprefix(tools)}:{level.tb_lineno}"
        level = level.tb_next
    return in_tool or innermost


class _Scope:
    """The open connections to the relay that belong to one compile."""

    def __init__(self, name: str, auxiliary: bool) -> None:
        self.name, self.auxiliary = name, auxiliary
        self.misses: dict[Key, Connection] = {}
        # A `put` may still replace a hit, if the tool finds that the entry does not suit.
        self.hits: dict[Key, Connection] = {}
        # The relay times a fall-back until its connection closes.
        self.fall_backs: list[Connection] = []
        self.is_counted = False


class _Current(threading.local):
    scope: _Scope | None = None


def _outputs_of(reply: Reply) -> Outputs:
    return dict(zip(map(bytes.decode, reply["output_name"]), reply["output"]))


class Tool:
    """Looks up and stores the cache entries of one compiler. Thread-safe."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.has_given_up = False
        self._current = _Current()

    def get_or_make(
        self,
        name: str,
        fields: Iterable[Field],
        make: Callable[[], Outputs],
        *,
        hints: Iterable[Field] = (),
        recipe: bytes | None = None,
        auxiliary: bool = False,
        lease: bool = True,
        compare: Compare | None = None,
    ) -> Outputs:
        """Returns the stored outputs, or else calls `make` and stores what it returns.

        With `lease`, other callers wait for this compile, so `make` must not wait for them.
        An exception from `make` is passed on, and nothing is stored.
        `recipe` is what could repeat the compile elsewhere. It goes only into a recording.
        """
        key = key_of(name, fields, hints=hints, auxiliary=auxiliary)
        # An enclosing compile must not claim the time that this entry saves.
        with clocks.paused(), self.scope(name, auxiliary=auxiliary):
            outputs = self.get(key, lease=lease, recipe=recipe)
            if not outputs:
                outputs = make()
                self.put(key, outputs, compare=compare)
            return outputs

    @contextmanager
    def scope(self, name: str = "", *, auxiliary: bool = False) -> Iterator[None]:
        """Encloses a compile whose `get` and `put` happen in different hooks, and counts it once.

        When the scope ends, each miss that had no `put` is counted, and its lease is released.
        """
        outer = self._current.scope
        scope = self._current.scope = _Scope(name, auxiliary)
        try:
            yield
            self._end(scope, scope.misses, "not_stored")
        except NotServed as problem:
            self.give_up(problem)
            raise
        except Exception:
            self._end(scope, scope.misses, "compile_failed")
            # A tuner expects the front end to refuse some configurations, in a warm run too.
            if not (scope.is_counted or auxiliary or (outer and outer.auxiliary)):
                self.fall_back("", "compile_failed")
            raise
        finally:
            self._current.scope = outer
            for connection in [*scope.misses.values(), *scope.hits.values(), *scope.fall_backs]:
                connection.close()

    def probe(self, key: Key) -> Outputs:
        """Looks up an entry when no compile need follow. A miss returns {}, and is not counted."""
        with closing(Connection()) as connection:
            return _outputs_of(connection.ask({**self._request("get", key), "probe": True}))

    def get(self, key: Key, *, lease: bool = False, recipe: bytes | None = None) -> Outputs:
        """Returns the stored outputs, which are empty for a miss. It must be called in a scope."""
        scope = self._current.scope
        assert scope is not None
        scope.is_counted = True
        if key in scope.misses:
            return {}
        request = {**self._request("get", key), "recipe": recipe, "lease": lease}
        # The scope has the connection first, so that it is closed even if the wait is interrupted.
        connection = scope.misses[key] = Connection()
        with clocks.paused():
            outputs = _outputs_of(connection.ask(request))
        if outputs:
            scope.hits.pop(key, Connection()).close()
            scope.hits[key] = scope.misses.pop(key)
        return outputs

    def reject(self, key: Key) -> None:
        """Turns this scope's hit for `key`, if any, into a miss, since the compiler will run."""
        scope = self._current.scope
        if scope is not None and key in scope.hits:
            scope.misses[key] = scope.hits.pop(key)

    def put(
        self,
        key: Key,
        outputs: Outputs,
        *,
        compare: Compare | None = None,
        seconds: float | None = None,
    ) -> None:
        """Stores what a compile made. Without `compare`, --verify compares the bytes.

        `seconds` is what a hit will save, if that is not the time since the miss.
        """
        if any(not isinstance(output, bytes) for output in outputs.values()):
            raise NotServed("an output is not bytes, so a hit would give it another type")
        scope = self._current.scope
        earlier = (scope.misses.pop(key, None) or scope.hits.pop(key, None)) if scope else None
        request: dict[str, object] = {"type": "put"} if earlier else self._request("put", key)
        request |= {"output_name": list(outputs), "output": list(outputs.values())}
        request["microseconds"] = None if seconds is None else round(seconds * 1e6)
        with closing(earlier or Connection()) as connection:
            stored = _outputs_of(connection.ask({**request, "compares": compare is not None}))
            if stored and compare is not None:
                try:
                    verdict: dict[str, object] = {"differing": compare(stored, outputs)}
                except NotComparable as problem:
                    verdict = {"detail": problem}
                except Exception as problem:
                    verdict = {"detail": f"Kiln cannot read this release's results: {problem!r}"}
                connection.ask({"type": "event", **verdict})

    def note(self, key: Key, outputs: Outputs) -> None:
        """Stores data that no compile made. It is not counted, and --verify skips it."""
        request = {**self._request("put", key), "note": True, "output_name": list(outputs)}
        with closing(Connection()) as connection:
            connection.ask({**request, "output": list(outputs.values())})

    def fall_back(self, detail: str, reason: str = "unsupported") -> None:
        """Counts the current compile as not served, unless it has been counted and has ended.

        `kiln run` prints each `detail` once, except for the reason "switched_off".
        """
        scope = self._current.scope
        if scope is None:
            with self.scope():
                self.fall_back(detail, reason)
        elif scope.misses or scope.hits:
            self._end(scope, scope.misses or scope.hits, reason, detail)
        elif not scope.is_counted or reason == "unknown_release":
            scope.is_counted = True
            scope.fall_backs.append(Connection())
            event = {"type": "event", "tool": self.name, "reason": reason, "detail": detail}
            scope.fall_backs[-1].ask({**event, "name": scope.name, "auxiliary": scope.auxiliary})

    def give_up(self, problem: Exception) -> None:
        """Counts a fall-back because of `problem`.

        NotServed affects only the current compile. Any other exception stops Kiln from serving this
        tool for the rest of the process.
        """
        if isinstance(problem, NotServed):
            if not problem.is_counted:
                problem.is_counted = True
                self.fall_back(str(problem), problem.reason)
        elif not self.has_given_up:
            self.has_given_up = True
            cause = f"Kiln does not know this release: {problem!r}{_place_of(problem)}"
            self.fall_back(cause, "unknown_release")

    def run_unserved(self, problem: Exception, compile: Callable[[], _Result]) -> _Result:
        """Calls `give_up` and then `compile`, so that the fall-back includes the compile's time."""
        if isinstance(problem, NotServed) and problem.is_counted:
            return compile()
        with nullcontext() if self._current.scope else self.scope():
            self.give_up(problem)
            return compile()

    def attempt(self, work: Callable[[], _Result]) -> _Result | None:
        """Runs `work`, which relies on the framework's internals, and returns its result.

        If `work` raises, this calls `give_up` and returns None. If the tool has already given up,
        this returns None without running `work`.
        """
        try:
            return None if self.has_given_up else work()
        except Exception as problem:
            self.give_up(problem)
            return None

    def _end(
        self, scope: _Scope, calls: dict[Key, Connection], reason: str, detail: str = ""
    ) -> None:
        while calls:
            scope.fall_backs.append(calls.popitem()[1])
            scope.fall_backs[-1].ask({"type": "event", "reason": reason, "detail": detail})

    def _request(self, kind: str, key: Key) -> dict[str, object]:
        kinds, names, values = map(list, zip(*key.fields)) if key.fields else ([], [], [])
        return {
            **{"type": kind, "tool": self.name, "name": key.name, "auxiliary": key.auxiliary},
            **{"key": key.digest, "field_kind": kinds, "field_name": names, "field": values},
        }
