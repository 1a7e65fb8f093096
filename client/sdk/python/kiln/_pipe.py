"""The pipe to the child process that runs the C++ client, and with it gRPC, for this package.

The child is the hidden command `kiln relay`, in client/commands/python_server.cc. Each request and
each reply is one line of JSON.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import queue
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import IO, cast

from ._errors import checked
from ._programs import prefix
from ._types import Json

Deliver = Callable[[Json], object]


class _Process:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.owner = os.getpid()
        self.ended = False
        self._ids = itertools.count(1)
        self._waiting: dict[int, Deliver] = {}
        self._writing = threading.Lock()
        # The child has its own session, so that Ctrl-C cancels a call and does not kill the child.
        # The pipe is unbuffered, so that a fork inherits no half-written line and no held lock.
        self._child = subprocess.Popen(
            [prefix() / "bin" / "kiln", "relay"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={**os.environ, **environment},
            start_new_session=True,
        )
        threading.Thread(target=self._read, name="kiln-pipe", daemon=True).start()

    def _lines(self) -> Iterator[bytes]:
        pieces: list[bytes] = []
        with cast(IO[bytes], self._child.stdout) as output:
            while data := output.read(1 << 20):
                *ends, rest = data.split(b"\n")
                for end in ends:
                    yield b"".join([*pieces, end])
                    pieces.clear()
                pieces.append(rest)

    def _read(self) -> None:
        for line in self._lines():
            reply = json.loads(line)
            if deliver := self._waiting.get(reply["id"]):
                deliver(reply)
        self.ended = True
        for deliver in list(self._waiting.values()):
            self._report_end(deliver)
        self._child.wait()
        with self._writing:
            cast(IO[bytes], self._child.stdin).close()

    @staticmethod
    def _report_end(deliver: Deliver) -> None:
        deliver({"last": True, "status": "UNAVAILABLE", "status_message": "the client was closed"})

    def _send(self, number: int, request: Json) -> None:
        line = memoryview(f"{number} {json.dumps(request)}\n".encode())
        # If the child has ended, the reading thread reports that to the caller.
        with self._writing, contextlib.suppress(BrokenPipeError, ValueError):
            while line:
                line = line[cast(IO[bytes], self._child.stdin).write(line) :]

    @contextlib.contextmanager
    def call(self, request: Json, deliver: Deliver) -> Iterator[None]:
        number = next(self._ids)
        self._waiting[number] = deliver
        try:
            if self.ended:
                self._report_end(deliver)
            self._send(number, request)
            yield
        except BaseException:
            self._send(number, {"cancel": True})
            raise
        finally:
            del self._waiting[number]

    def end(self) -> None:
        if self.owner == os.getpid():
            self._child.kill()


class Pipe:
    """Starts the child process at the first call, and again after a fork or if the child dies."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._process: _Process | None = None
        self._locks: dict[int, threading.Lock] = {}

    def call(self, request: Json, deliver: Deliver) -> contextlib.AbstractContextManager[None]:
        """Sends a request. Another thread calls `deliver` with each reply until the block ends.

        An exception in the block cancels the request.
        """
        # Each process has its own lock, since a fork may copy a lock that is held.
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            process = self._process
            if process is None or process.ended or process.owner != os.getpid():
                process = self._process = _Process(self._environment)
        return process.call({**request, "folder": os.getcwd()}, deliver)

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.end()


def ask_once(request: Json, environment: Mapping[str, str] | None = None) -> Json:
    """Makes one call through a temporary child process. Raises a KilnError if it fails."""
    replies: queue.SimpleQueue[Json] = queue.SimpleQueue()
    with contextlib.closing(Pipe(environment or {})) as pipe, pipe.call(request, replies.put):
        return checked(replies.get())
