"""Ports on loopback, for servers that must be told their port."""

import socket
import weakref


class ReservedPort:
    """While this object lives, the kernel gives the port to no other connection or test.

    The socket never listens, so a server that sets SO_REUSEADDR can still bind the port.
    """

    def __init__(self):
        holder = socket.socket()
        weakref.finalize(self, holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self.number = holder.getsockname()[1]
