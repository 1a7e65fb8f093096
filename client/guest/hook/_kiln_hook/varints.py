"""Reads varints, which have seven bits in each byte, as protobuf and Tile IR write them."""

from __future__ import annotations


def varint(message: bytes, at: int) -> tuple[int, int]:
    """Returns the number that starts at offset `at`, and the offset after it."""
    value = 0
    for index, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError("a number does not end")
