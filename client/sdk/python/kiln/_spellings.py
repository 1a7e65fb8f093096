"""Parses sizes, shapes and lists of targets as the command line spells them."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from typing import Any

Dims = int | str | Sequence[int]

_SIZE = re.compile(r"(\d+|[1-9]\d{0,2}(?:,\d{3})+) *(?:([kmg])i?)?b?", re.ASCII)
_NUMBER = re.compile(r"0|[1-9]\d*", re.ASCII)
_TARGET = re.compile(
    r"((?:(?:sm|compute)[_-]?)?(\d{1,2})\.?(\d[af]?))(\+ptx|-real|-virtual)?", re.ASCII | re.I
)


def split_targets(text: str) -> list[str]:
    """Splits "a100,h100" or "8.0;8.6 9.0+PTX", like split_targets in common/launch/target.h."""
    names = []
    for piece in re.split(r"[,;\r\n]", text):
        targets = [match for word in piece.split() if (match := _TARGET.fullmatch(word))]
        if len(targets) < len(piece.split()):
            # A GPU's name may have spaces in it.
            names.append(piece.strip())
            continue
        for target in targets:
            suffix = (target[4] or "").lower()
            if suffix != "-virtual":
                names.append(target[1])
            if suffix in ("-virtual", "+ptx"):
                names.append(f"compute_{target[2]}{target[3].lower()}")
    return names or [text]


def size_of(text: str) -> int | None:
    """Returns the bytes in "4096", "164,096 B", "0xC000" or "96K", or None for other text."""
    text = text.strip().lower()
    if re.fullmatch(r"0x[0-9a-f]+", text):
        return int(text, 16)
    if match := _SIZE.fullmatch(text):
        return int(match[1].replace(",", "")) << 10 * " kmg".index(match[2] or " ")
    return None


def _sizes_in(text: str) -> list[int]:
    text = text.strip().lower()
    if re.fullmatch(r"0x[0-9a-f]+", text):
        return [int(text, 16)]
    if re.fullmatch(r"\d{1,3}(,\d{3})+", text):
        raise ValueError(f"{text!r} could be one size or several: write an int or a tuple")
    parts = [part.strip() for part in re.split("[x,]", text.strip("()[]"))]
    return [int(part) for part in parts] if all(map(_NUMBER.fullmatch, parts)) else []


def sizes_of(dims: Dims) -> list[int]:
    """Returns the sizes in 256, (16, 16) or "16x16". Raises ValueError for an invalid shape."""
    if isinstance(dims, str):
        sizes = _sizes_in(dims)
    else:
        given: Sequence[Any] = dims if isinstance(dims, Sequence) else [dims]
        sizes = [operator.index(size) for size in given]
    if not 1 <= len(sizes) <= 3 or not all(0 <= size < 2**32 for size in sizes):
        raise ValueError(f"{dims!r} is not one to three sizes")
    return sizes
