"""A common interface to the address, device, stream and layout of any array a GPU can access."""

from __future__ import annotations

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from ctypes import byref, c_int
from typing import Any, NamedTuple

from . import _dlpack
from ._launcher import launcher, raise_if

#: The device number for memory that every GPU can access, and for a launch on the current GPU.
ANY_DEVICE = -1
#: The number that the array protocols use for the driver's stream 0.
LEGACY_STREAM = 1


class Layout(NamedTuple):
    #: NumPy's name for the element type.
    dtype: str
    itemsize: int
    shape: Sequence[int]
    #: The strides are in bytes.
    strides: Sequence[int]


def dense_strides(shape: Sequence[int], itemsize: int) -> list[int]:
    return [itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


class Array(ABC):
    device = ANY_DEVICE
    #: The stream in the array's __cuda_array_interface__, if any. Every use of the array must be
    #: ordered with that stream's work.
    own_stream: int | None = None

    @abstractmethod
    def address_on(self, stream: int) -> int:
        """Returns the array's address, for use by work on `stream`."""

    @abstractmethod
    def layout(self) -> Layout: ...


class TorchArray(Array):
    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor
        self.device = tensor.device.index if tensor.is_cuda else ANY_DEVICE

    def address_on(self, stream: int) -> int:
        return int(self._tensor.data_ptr())

    def layout(self) -> Layout:
        tensor, size = self._tensor, self._tensor.element_size()
        strides = [stride * size for stride in tensor.stride()]
        return Layout(str(tensor.dtype).removeprefix("torch."), size, tensor.shape, strides)


class CupyArray(Array):
    def __init__(self, array: Any) -> None:
        self._array = array
        self.device = array.device.id

    def address_on(self, stream: int) -> int:
        return int(self._array.data.ptr)

    def layout(self) -> Layout:
        array = self._array
        return Layout(str(array.dtype), array.itemsize, array.shape, array.strides)


class _InterfaceArray(Array):
    def __init__(self, value: Any, interface: dict[str, Any]) -> None:
        self._value, self._interface = value, interface
        self._address = int(interface["data"][0])
        self.own_stream = interface.get("stream")
        if self._address:
            device = c_int()
            raise_if(launcher().kiln_device_holding(self._address, byref(device)))
            self.device = device.value

    def address_on(self, stream: int) -> int:
        return self._address

    def layout(self) -> Layout:
        typestr, shape = self._interface["typestr"], self._interface["shape"]
        size = int(typestr[2:].partition("[")[0])
        kind = {"i": "int", "f": "float"}.get(typestr[1])
        # A typestr has no code for bfloat16, so the name then comes from the dtype.
        dtype = f"{kind}{size * 8}" if kind else str(getattr(self._value, "dtype", typestr))
        strides = self._interface.get("strides") or dense_strides(shape, size)
        return Layout(dtype, size, shape, strides)


class _DlpackArray(Array):
    def __init__(self, value: Any, device_type: int, device: int) -> None:
        self._value = value
        self._takes_stream = device_type != _dlpack.CUDA_HOST
        self.device = device if device_type == _dlpack.CUDA else ANY_DEVICE
        self._capsule: object = None

    def address_on(self, stream: int) -> int:
        # The producer makes the stream wait for its own work.
        told = (stream or LEGACY_STREAM) if self._takes_stream else None
        self._capsule = self._value.__dlpack__(stream=told)
        tensor = _dlpack.tensor_in(self._capsule)
        return int((tensor.data or 0) + tensor.byte_offset)

    def layout(self) -> Layout:
        if self._capsule is None:
            self.address_on(LEGACY_STREAM)
        tensor = _dlpack.tensor_in(self._capsule)
        size, shape = tensor.bits * tensor.lanes // 8, tensor.shape[: tensor.ndim]
        dtype = f"{_dlpack.TYPE_NAMES.get(tensor.code, 'opaque')}{tensor.bits}"
        if not tensor.strides:
            return Layout(dtype, size, shape, dense_strides(shape, size))
        return Layout(dtype, size, shape, [step * size for step in tensor.strides[: tensor.ndim]])


class Descriptor:
    """An argument that is passed as bytes, and that describes an array."""

    _described_array: Any
    _bytes: bytes

    def __bytes__(self) -> bytes:
        return self._bytes


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def as_array(value: Any) -> Array | None:
    """Returns the array that `value` is or describes, or None unless a GPU can access it."""
    if isinstance(value, int | float):
        return None
    if is_tensor(value):
        return TorchArray(value) if value.is_cuda or value.is_pinned() else None
    cupy = sys.modules.get("cupy")
    if cupy is not None and isinstance(value, cupy.ndarray):
        return CupyArray(value)
    if isinstance(value, Descriptor):
        return as_array(value._described_array)
    if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        return _InterfaceArray(value, interface)
    if hasattr(value, "__dlpack_device__"):
        device_type, device = value.__dlpack_device__()
        if device_type in (_dlpack.CUDA, _dlpack.CUDA_HOST, _dlpack.CUDA_MANAGED):
            return _DlpackArray(value, device_type, device)
    return None
