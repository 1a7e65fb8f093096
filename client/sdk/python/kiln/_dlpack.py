"""Reads the DLTensor in a DLPack capsule. The capsule is left unconsumed, so it frees itself."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p

# These are values of DLDeviceType.
CUDA, CUDA_HOST, CUDA_MANAGED = 2, 3, 13
# The keys are values of DLDataTypeCode.
TYPE_NAMES = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


# This has its own prototype, since other packages change the types of ctypes.pythonapi's functions.
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def tensor_in(capsule: object) -> DLTensor:
    """Returns the capsule's tensor, which is valid for as long as the capsule is kept."""
    return DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
