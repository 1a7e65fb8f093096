"""From Python's values to a kernel's parameter bytes, and the stream that they belong on."""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from ._errors import KernelError
from ._types import Resources

_FLOAT_FORMATS = {2: "e", 4: "f", 8: "d"}


def refuse(message: str) -> NoReturn:
    raise KernelError({"code": "INVALID_ARGUMENTS", "message": message})


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_cupy_array(value: Any) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(value, cupy.ndarray)


def device_address(value: Any) -> int | None:
    """None for what is not an array on a GPU."""
    if is_tensor(value):
        return int(value.data_ptr()) if value.is_cuda or value.is_pinned() else None
    if is_cupy_array(value):
        return int(value.data.ptr)
    interface = getattr(value, "__cuda_array_interface__", None)
    return None if interface is None else int(interface["data"][0])


def _number(value: int | float, size: int) -> bytes:
    if isinstance(value, float) and size in _FLOAT_FORMATS:
        return struct.pack(_FLOAT_FORMATS[size], value)
    if isinstance(value, int) and size in (1, 2, 4, 8):
        return value.to_bytes(size, sys.byteorder, signed=value < 0)
    raise ValueError(f"a number cannot fill {size} bytes")


def _packed(value: Any, size: int) -> bytes:
    # NumPy's float64 is a float too, but has a size of its own.
    if isinstance(value, int | float) and not hasattr(value, "dtype"):
        return _number(value, size)
    address = 0 if value is None else device_address(value)
    if address is not None:
        return struct.pack("P", address)
    dtype = getattr(value, "dtype", None)
    if is_tensor(value) or (
        getattr(value, "ndim", 0) > 0 and getattr(dtype, "names", None) is None
    ):
        raise ValueError("it is an array in the host's memory")
    if type(value).__name__.startswith("CUtensorMap") and hasattr(value, "getPtr"):
        return ctypes.string_at(value.getPtr(), 128)
    return bytes(value) if hasattr(value, "__bytes__") else memoryview(value).tobytes()


def pack(kernel: Resources, values: Sequence[Any]) -> list[bytes]:
    """A Python number takes its parameter's size. The launcher checks all other sizes."""
    if len(values) != len(kernel.parameters):
        refuse(f"{kernel.display_name} takes {len(kernel.parameters)} arguments, not {len(values)}")
    packed = []
    for index, (value, parameter) in enumerate(zip(values, kernel.parameters, strict=True)):
        try:
            packed.append(_packed(value, parameter.size))
        except (TypeError, ValueError, OverflowError) as problem:
            refuse(f"argument {index} of {kernel.display_name} ({type(value).__name__}): {problem}")
    return packed


def _stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        return int((protocol() if callable(protocol) else protocol)[1])
    return int(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))


def placement(values: Sequence[Any], stream: Any) -> tuple[int, int]:
    """The stream to launch on, and the device, or -1 for the current one."""
    arrays = [getattr(value, "_described_array", value) for value in values]
    tensors = [array for array in arrays if is_tensor(array) and array.is_cuda]
    cupy_arrays = [array for array in arrays if is_cupy_array(array)]
    devices = [t.device.index for t in tensors] + [a.device.id for a in cupy_arrays]
    device = devices[0] if devices else -1
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if stream is None and torch and (tensors or (not cupy_arrays and torch.cuda.is_initialized())):
        stream = torch.cuda.current_stream(device if devices else None)
    elif stream is None and cupy:
        stream = cupy.cuda.get_current_stream(device)
    return 0 if stream is None else _stream_handle(stream), device
