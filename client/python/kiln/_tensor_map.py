from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import c_uint32, c_uint64, c_void_p
from typing import Any

from ._arguments import device_address, is_tensor, refuse

_BYTES, _ALIGNMENT = 128, 64
# CUtensorMapDataType. Any other type is copied as the unsigned integer of its size.
_FLOAT_TYPES = {"float16": 6, "float32": 7, "float64": 8, "bfloat16": 9}
_TYPES_BY_SIZE = {1: 0, 2: 1, 4: 2, 8: 4}
_SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}


class TensorMap:
    """A CUtensorMap for tiled TMA copies of a PyTorch tensor or a CuPy array, which it keeps alive.

    `box` is the tile's shape, in the array's own order. `swizzle` is 0, 32, 64 or 128 bytes.
    Pass it to a parameter declared `const __grid_constant__ CUtensorMap`.
    """

    def __init__(self, array: Any, box: Sequence[int], swizzle: int = 0) -> None:
        address = device_address(array)
        if address is None:
            refuse("a tensor map needs an array on the GPU")
        size = array.element_size() if is_tensor(array) else array.itemsize
        strides = [s * size for s in array.stride()] if is_tensor(array) else list(array.strides)
        rank = len(array.shape)
        if not 1 <= rank <= 5 or len(box) != rank or not all(1 <= side <= 256 for side in box):
            refuse(
                f"the box needs a side of 1 to 256 for each of 1 to 5 axes, not {box} for {rank}"
            )
        if strides[-1] != size or any(n % 16 for n in (address, box[-1] * size, *strides[:-1])):
            refuse(
                "the last axis must be contiguous, and the address, the other strides and the "
                "box's rows must be multiples of 16 bytes"
            )
        if size not in _TYPES_BY_SIZE or swizzle not in _SWIZZLES:
            refuse("elements have 1, 2, 4 or 8 bytes, and the swizzle is 0, 32, 64 or 128")

        buffer = ctypes.create_string_buffer(_BYTES + _ALIGNMENT)
        start = ctypes.addressof(buffer) + -ctypes.addressof(buffer) % _ALIGNMENT
        # The driver lists axes from the innermost out, and leaves out that one's stride.
        result = ctypes.CDLL("libcuda.so.1").cuTensorMapEncodeTiled(
            c_void_p(start),
            _FLOAT_TYPES.get(str(array.dtype).removeprefix("torch."), _TYPES_BY_SIZE[size]),
            rank,
            c_void_p(address),
            (c_uint64 * rank)(*reversed(array.shape)),
            (c_uint64 * rank)(*reversed(strides[:-1])),
            (c_uint32 * rank)(*reversed(box)),
            (c_uint32 * rank)(*[1] * rank),
            0,
            _SWIZZLES[swizzle],
            0,
            0,
        )
        if result != 0:
            refuse(f"the driver refused the tensor map with error {result}")
        self._described_array = array
        self._bytes = ctypes.string_at(start, _BYTES)

    def __bytes__(self) -> bytes:
        return self._bytes
