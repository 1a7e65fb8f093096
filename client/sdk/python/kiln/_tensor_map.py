from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_uint32, c_uint64
from typing import Any

from ._arrays import LEGACY_STREAM, Descriptor, Layout, as_array, dense_strides
from ._errors import KernelError, refuse
from ._launcher import launcher, raise_if

_BYTES = 128
# The values of CUtensorMapDataType. Any other type is copied as the unsigned integer of its size.
_TYPES = {"int32": 3, "int64": 5, "float16": 6, "float32": 7, "float64": 8, "bfloat16": 9}
_TYPES_BY_SIZE = {1: 0, 2: 1, 4: 2, 8: 4}
_SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}


def _check(address: int, layout: Layout, box: Sequence[int], swizzle: int) -> None:
    _, size, shape, strides = layout
    rank = len(shape)
    if not 1 <= rank <= 5 or len(box) != rank or not all(1 <= side <= 256 for side in box):
        refuse(
            "the array must have 1 to 5 axes, and the box a size of 1 to 256 for each axis, "
            f"but the box is {box} and the array's rank is {rank}"
        )
    if strides[-1] != size or any(n % 16 for n in (address, box[-1] * size, *strides[:-1])):
        refuse(
            "the last axis must be contiguous, and the address, the other strides and the "
            "box's rows must be multiples of 16 bytes"
        )
    if size not in _TYPES_BY_SIZE or swizzle not in _SWIZZLES:
        refuse("elements must have 1, 2, 4 or 8 bytes, and the swizzle must be 0, 32, 64 or 128")


def _needs_bit_85_cleared(layout: Layout, sm: int) -> bool:
    """Returns whether the map needs a workaround for a known issue of NVIDIA's drivers.

    On Blackwell, with driver 595 among others, the map of a tensor that is not dense faults if the
    tensor's allocation is under 128 KiB. The test uses the bytes that the tensor spans, since its
    allocation cannot be smaller.
    """
    _, size, shape, strides = layout
    span = size + sum((side - 1) * stride for side, stride in zip(shape, strides, strict=True))
    return 100 <= sm < 130 and span < 128 * 1024 and list(strides) != dense_strides(shape, size)


class TensorMap(Descriptor):
    """A CUtensorMap for tiled TMA copies of an array on the GPU. The map keeps the array alive.

    `box` is the tile's shape, with its axes in the same order as the array's. `swizzle` is 0, 32,
    64 or 128 bytes. Pass the map to a parameter declared `const __grid_constant__ CUtensorMap`.
    """

    def __init__(self, array: Any, box: Sequence[int], swizzle: int = 0) -> None:
        described = as_array(array)
        if described is None:
            refuse("a tensor map needs an array on the GPU")
        address, layout = described.address_on(LEGACY_STREAM), described.layout()
        _check(address, layout, box, swizzle)

        rank, encoded, sm = len(box), ctypes.create_string_buffer(_BYTES), c_uint32()
        # The driver lists axes from the innermost out, and leaves out the innermost stride.
        error = launcher().kiln_encode_tensor_map(
            described.device,
            _TYPES.get(layout.dtype, _TYPES_BY_SIZE[layout.itemsize]),
            rank,
            address,
            (c_uint64 * rank)(*reversed(layout.shape)),
            (c_uint64 * rank)(*reversed(layout.strides[:-1])),
            (c_uint32 * rank)(*reversed(box)),
            _SWIZZLES[swizzle],
            encoded,
            byref(sm),
        )
        try:
            raise_if(error)
        except KernelError as refusal:
            refuse(refusal.message)
        if _needs_bit_85_cleared(layout, sm.value):
            (c_uint64 * 2).from_buffer(encoded)[1] &= ~(1 << 21)
        self._described_array = array
        self._bytes = encoded.raw
