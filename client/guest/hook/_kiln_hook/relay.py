"""A connection to the relay of `kiln run`. client/guest/protocol.h describes the messages."""

from __future__ import annotations

import os
import socket
import struct
import sys
import weakref
from collections import defaultdict
from collections.abc import Mapping

from . import RELAY_SOCKET

# The values of a message's fields, by tag. A tag that the message lacks gives an empty list.
Reply = dict[str, list[bytes]]

_SIZE = struct.Struct("=Q")
_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
_has_warned = False


def _close_sockets() -> None:
    for each in list(_sockets):
        each.close()


# A child's copy of a connection would keep its lease alive.
os.register_at_fork(after_in_child=_close_sockets)


def _sized(value: object) -> bytes:
    if not isinstance(value, bytes):
        value = str(int(value) if isinstance(value, bool) else value).encode(errors="replace")
    return _SIZE.pack(len(value)) + value


def _encoded(tag: str, given: object) -> bytes:
    values = given if isinstance(given, list) else [] if given is None else [given]
    return _sized(tag).join([b"", *map(_sized, values)])


def _receive(connection: socket.socket) -> Reply:
    with connection.makefile("rb") as stream:

        def take(size: int) -> bytes:
            data = stream.read(size)
            if len(data) < size:
                raise ConnectionAbortedError
            return data

        reply: Reply = defaultdict(list)
        (left,) = _SIZE.unpack(take(_SIZE.size))
        while left > 0:
            tag, value = (take(*_SIZE.unpack(take(_SIZE.size))) for _ in range(2))
            reply[tag.decode()].append(value)
            left -= 2 * _SIZE.size + len(tag) + len(value)
        return reply


class Connection:
    """The connection for one call. If the relay has gone, replies are empty, which means a miss."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None

    def ask(self, fields: Mapping[str, object]) -> Reply:
        """Sends a message and returns the reply. A list repeats its tag, and None omits it."""
        global _has_warned
        body = b"".join(_encoded(tag, given) for tag, given in fields.items())
        try:
            if self._socket is None:
                self._socket = socket.socket(socket.AF_UNIX)
                _sockets.add(self._socket)
                # The program may have set a default timeout.
                self._socket.settimeout(None)
                self._socket.connect(RELAY_SOCKET)
            self._socket.sendall(_sized(body), socket.MSG_NOSIGNAL)
            return _receive(self._socket)
        except OSError:
            if not _has_warned and sys.stderr is not None:
                print(
                    "kiln: not caching: the relay of `kiln run` cannot be reached", file=sys.stderr
                )
            _has_warned = True
            return defaultdict(list)

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
