"""Converts Python values to the bytes of a kernel's parameters."""

from __future__ import annotations

import ctypes
import math
import struct
import sys
from collections.abc import Sequence
from typing import Any

from ._arrays import Array, Descriptor, is_tensor
from ._errors import refuse
from ._signatures import Kind, Signature

_FLOAT_FORMATS = {2: "=e", 4: "=f", 8: "=d"}
_SIGNIFICANT_BITS = {2: 11, 4: 24, 8: 53}
_FLOATS = (Kind.FLOAT, Kind.HALF, Kind.BFLOAT16)
_INTEGERS = (Kind.BOOL, Kind.SIGNED, Kind.UNSIGNED, Kind.POINTER, Kind.INTEGER)


def _is_plain_number(value: Any) -> bool:
    # NumPy's float64 is a float too, but has a size of its own.
    return isinstance(value, int | float) and not hasattr(value, "dtype")


def _bfloat16(value: float) -> bytes:
    """Rounds to the nearest value, and at a tie to the even value."""
    if math.isfinite(value):
        exponent = max(math.frexp(value)[1], -125) - 8
        value = math.copysign(math.ldexp(round(math.ldexp(value, -exponent)), exponent), value)
    (bits,) = struct.unpack("=I", struct.pack("=f", value))
    return struct.pack("=H", bits >> 16)


def _integer(value: int, kind: Kind, size: int) -> bytes:
    half = 1 << (8 * size - 1)
    lowest = -half if kind in (Kind.SIGNED, Kind.INTEGER) else 0
    highest = {Kind.BOOL: 1, Kind.SIGNED: half - 1}.get(kind, 2 * half - 1)
    if not lowest <= value <= highest:
        raise ValueError(f"{value} is outside the parameter's range, {lowest} to {highest}")
    return value.to_bytes(size, sys.byteorder, signed=value < 0)


def _number(value: int | float, kind: Kind, size: int) -> bytes:
    if kind is Kind.UNKNOWN:
        raise TypeError(
            "a binary does not record the parameter's type: give a NumPy or ctypes value, "
            "such as numpy.float32(2) or numpy.int32(2)"
        )
    if kind in _FLOATS and isinstance(value, int):
        digits = 8 if kind is Kind.BFLOAT16 else _SIGNIFICANT_BITS[size]
        if abs(value) > 1 << digits:
            raise ValueError(f"this int could be rounded when passed as {kind.value}: give a float")
    if kind is Kind.BFLOAT16:
        return _bfloat16(float(value))
    if kind in _FLOATS:
        if size in _FLOAT_FORMATS:
            return struct.pack(_FLOAT_FORMATS[size], float(value))
    elif kind is Kind.STRUCT:
        raise TypeError("the parameter is a struct: give it as a NumPy or ctypes value, or bytes")
    elif isinstance(value, float):
        raise TypeError(f"the parameter is {kind.value}")
    elif size in (1, 2, 4, 8):
        return _integer(value, kind, size)
    raise ValueError(f"the parameter has {size} bytes: give a NumPy or ctypes value, or bytes")


def _kinds_that_take(value: Any) -> Sequence[Kind] | None:
    """Returns the parameter kinds that accept a NumPy or ctypes scalar. None for other values."""
    dtype, code = getattr(value, "dtype", None), getattr(value, "_type_", None)
    # The bits of a __half or a __nv_bfloat16 are often kept in an integer.
    integers = (*_INTEGERS, Kind.HALF, Kind.BFLOAT16)
    if str(dtype) == "bfloat16":
        return (Kind.BFLOAT16,)
    if (letter := getattr(dtype, "kind", "V")) != "V":
        return {"f": (Kind.FLOAT, Kind.HALF), "c": ()}.get(letter, integers)
    if isinstance(code, str):
        return (Kind.FLOAT,) if code in "fdg" else integers
    return integers if isinstance(value, ctypes._Pointer) else None


def _require(kind: Kind, allowed: Sequence[Kind] | None) -> None:
    if allowed is not None and kind not in (*allowed, Kind.STRUCT, Kind.UNKNOWN):
        raise TypeError(f"the parameter is {kind.value}")


def _packed(value: Any, array: Array | None, kind: Kind, size: int, stream: int) -> bytes:
    if isinstance(value, Descriptor) and array is not None:
        array.address_on(stream)
        return bytes(value)
    if array is not None or value is None:
        _require(kind, (Kind.POINTER, Kind.INTEGER))
        return struct.pack("P", 0 if array is None else array.address_on(stream))
    if _is_plain_number(value):
        return _number(value, kind, size)
    dtype = getattr(value, "dtype", None)
    if is_tensor(value) or (
        getattr(value, "ndim", 0) > 0 and getattr(dtype, "names", None) is None
    ):
        raise ValueError("it is an array in host memory: move it to the GPU")
    if type(value).__name__.startswith("CUtensorMap") and hasattr(value, "getPtr"):
        return ctypes.string_at(value.getPtr(), 128)
    _require(kind, _kinds_that_take(value))
    return bytes(value) if hasattr(value, "__bytes__") else memoryview(value).tobytes()


def _needs_exact_type(value: Any, kind: Kind, size: int) -> bool:
    """Returns whether the parameter's kind in PTX is too vague to decide how to pass the value."""
    if kind is Kind.UNKNOWN:
        return _is_plain_number(value) or _kinds_that_take(value) is not None
    if not _is_plain_number(value):
        return False
    fits_only_unsigned = kind is Kind.INTEGER and value >= 1 << (8 * size - 1)
    return kind is Kind.STRUCT or fits_only_unsigned


def pack(
    signature: Signature, values: Sequence[Any], arrays: Sequence[Array | None], stream: int
) -> list[bytes]:
    """Returns the bytes of each argument. Raises a KernelError if a value cannot be passed.

    A Python number is converted to its parameter's type. The launcher checks the sizes of other
    values.
    """
    name, parameters = signature.kernel.display_name, signature.kernel.parameters
    if len(values) != len(parameters):
        refuse(f"{name} takes {len(parameters)} arguments, not {len(values)}")
    packed = []
    for index, (value, array) in enumerate(zip(values, arrays, strict=True)):
        size = parameters[index].size
        if array is None and _needs_exact_type(value, signature.kinds[index], size):
            signature.ask_compiler()
        kind = signature.kinds[index]
        try:
            packed.append(_packed(value, array, kind, size, stream))
        except (TypeError, ValueError, OverflowError, BufferError) as problem:
            refuse(f"argument {index} of {name} ({type(value).__name__}): {problem}")
    return packed
