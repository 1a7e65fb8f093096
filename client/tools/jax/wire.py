"""Reads protobuf messages without their schemas, which XLA does not give to Python."""

from __future__ import annotations

from collections.abc import Iterator

from _kiln_hook.varints import varint

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    """Yields each field's number and value. Raises ValueError if the bytes are not a message."""
    at = 0
    while at < len(message):
        tag, at = varint(message, at)
        number, kind = tag >> 3, tag & 7
        if number == 0 or kind not in (_VARINT, _SIZED, *_FIXED_SIZES):
            raise ValueError("a tag is not valid")
        size, at = (_FIXED_SIZES[kind], at) if kind in _FIXED_SIZES else varint(message, at)
        if kind == _VARINT:
            yield number, size
            continue
        value, at = message[at : at + size], at + size
        if at > len(message):
            raise ValueError("a field is cut short")
        yield number, value if kind == _SIZED else int.from_bytes(value, "little")
