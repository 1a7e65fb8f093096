"""From Python's values to a kernel's parameter bytes."""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Sequence
from typing import Any

from ._arrays import Array, Descriptor, is_tensor
from ._errors import refuse
from ._types import Resources

_FLOAT_FORMATS = {2: "e", 4: "f", 8: "d"}


def _number(value: int | float, size: int) -> bytes:
    if isinstance(value, float) and size in _FLOAT_FORMATS:
        return struct.pack(_FLOAT_FORMATS[size], value)
    if isinstance(value, int) and size in (1, 2, 4, 8):
        return value.to_bytes(size, sys.byteorder, signed=value < 0)
    raise ValueError(f"a number cannot fill {size} bytes")


def _packed(value: Any, array: Array | None, size: int, stream: int) -> bytes:
    if array is not None:
        address = array.address_on(stream)
        return bytes(value) if isinstance(value, Descriptor) else struct.pack("P", address)
    if value is None:
        return struct.pack("P", 0)
    # NumPy's float64 is a float too, but has a size of its own.
    if isinstance(value, int | float) and not hasattr(value, "dtype"):
        return _number(value, size)
    dtype = getattr(value, "dtype", None)
    if is_tensor(value) or (
        getattr(value, "ndim", 0) > 0 and getattr(dtype, "names", None) is None
    ):
        raise ValueError("it is an array in the host's memory")
    if type(value).__name__.startswith("CUtensorMap") and hasattr(value, "getPtr"):
        return ctypes.string_at(value.getPtr(), 128)
    return bytes(value) if hasattr(value, "__bytes__") else memoryview(value).tobytes()


def pack(
    kernel: Resources, values: Sequence[Any], arrays: Sequence[Array | None], stream: int
) -> list[bytes]:
    """A Python number takes its parameter's size. The launcher checks all other sizes."""
    if len(values) != len(kernel.parameters):
        refuse(f"{kernel.display_name} takes {len(kernel.parameters)} arguments, not {len(values)}")
    packed = []
    for index, value in enumerate(values):
        try:
            packed.append(_packed(value, arrays[index], kernel.parameters[index].size, stream))
        except (TypeError, ValueError, OverflowError, BufferError) as problem:
            refuse(f"argument {index} of {kernel.display_name} ({type(value).__name__}): {problem}")
    return packed
