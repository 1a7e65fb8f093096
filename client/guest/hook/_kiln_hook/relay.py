"""Asks `kiln run` for entries. client/relay/entry_relay.h has the protocol."""

from __future__ import annotations

import os
import socket
import struct
import sys
import weakref
from collections.abc import Iterable

from . import RELAY_SOCKET

LOOK_UP, LEASE, STORE = range(3)
Outputs = dict[str, bytes]

_NUMBER = struct.Struct("=Q")
_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
_told = False


def _close_sockets() -> None:
    for each in list(_sockets):
        each.close()


# A child's copy of a connection would keep its lease alive.
os.register_at_fork(after_in_child=_close_sockets)


def _encode(field: int | str | bytes) -> bytes:
    if isinstance(field, int):
        return _NUMBER.pack(field)
    data = field.encode(errors="replace") if isinstance(field, str) else field
    return _NUMBER.pack(len(data)) + data


class Call:
    """One connection. If the relay is not there, every answer is a miss."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None

    def ask(self, fields: Iterable[int | str | bytes]) -> Outputs:
        """Returns the outputs of a hit, or none."""
        global _told
        body = b"".join(map(_encode, fields))
        try:
            if self._socket is None:
                self._socket = socket.socket(socket.AF_UNIX)
                _sockets.add(self._socket)
                # The program may have set a default.
                self._socket.settimeout(None)
                self._socket.connect(RELAY_SOCKET)
            self._socket.sendall(_encode(body), socket.MSG_NOSIGNAL)
            return _read_outputs(self._socket)
        except OSError:
            if not _told and sys.stderr is not None:
                print("kiln: `kiln run` is not there to relay to the daemon", file=sys.stderr)
            _told = True
            return {}

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()


def _read_outputs(connection: socket.socket) -> Outputs:
    with connection.makefile("rb") as reply:

        def take(size: int) -> bytes:
            data = reply.read(size)
            if len(data) < size:
                raise ConnectionAbortedError
            return data

        def number() -> int:
            return int(_NUMBER.unpack(take(_NUMBER.size))[0])

        number()
        return {take(number()).decode(): take(number()) for _ in range(number())}
