"""Reads the files that are sent to the daemon, with the limits of common/config/input_limits.h."""

import os
import re
from pathlib import Path

from ._errors import KernelError

_MIB = 1 << 20
_MAX_MESSAGE_BYTES = 2**31 - 1


def read_source(path: Path) -> bytes:
    return _read(path, 64 * _MIB, "--max-source-size", "KILN_MAX_SOURCE_SIZE")


def read_binary(path: Path) -> bytes:
    return _read(path, 256 * _MIB, "--max-message-size", "KILN_MAX_MESSAGE_SIZE")


def _size_in(variable: str) -> int:
    """Returns the variable's size, such as 512M, in bytes, or 0 if its value is not a size."""
    text = os.environ.get(variable, "").replace(",", "").strip().lower()
    size = re.fullmatch(r"(\d+)\s*([kmgt]?)i?b?", text)
    return int(size[1]) * 1024 ** " kmgt".index(size[2] or " ") if size else 0


def _read(path: Path, default_limit: int, flag: str, variable: str) -> bytes:
    limit = min(max(default_limit, _size_in(variable)), _MAX_MESSAGE_BYTES)
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        # A pipe or a device has no size, so it is read until it passes the limit.
        pieces, count = [], 0
        while size <= limit and (piece := file.read(_MIB)):
            pieces.append(piece)
            count += len(piece)
            size = max(size, count)
    if size <= limit:
        return b"".join(pieces)
    message = f"{path} is larger than {limit:,} B, the most that a client reads of such a file"
    fix = (
        f"if it is meant to be so large, raise the daemon's {flag}, "
        f"and set {variable} to the same size for the client"
    )
    raise KernelError(
        {
            "code": "LIMIT_EXCEEDED",
            "message": message,
            "required": size,
            "limit": limit,
            "names": [flag],
            "fixes": [{"message": fix, "setting": ""}],
        }
    )
