"""The ctypes bindings of launcher.cc, which makes all of this package's CUDA driver calls."""

from __future__ import annotations

import ctypes
import functools
import json
from ctypes import c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

from ._errors import KernelError
from ._programs import prefix

_SIGNATURES: dict[str, list[Any]] = {
    "kiln_load": [c_char_p, c_char_p, c_size_t, c_void_p],
    "kiln_prepare": [c_void_p, c_char_p, c_void_p, c_void_p],
    "kiln_parameter_types": [c_char_p, c_void_p],
    "kiln_launch": [c_void_p, c_void_p, c_int, c_char_p, c_void_p, c_size_t],
    "kiln_check": [c_void_p, c_int, c_void_p],
    "kiln_function": [c_void_p, c_int, c_void_p],
    "kiln_device_holding": [c_uint64, c_void_p],
    "kiln_order_streams": [c_void_p, c_int, c_void_p, c_int],
    "kiln_encode_tensor_map": [c_int, c_int, c_uint32, *[c_void_p] * 4, c_int, c_void_p, c_void_p],
}


@functools.cache
def launcher() -> ctypes.CDLL:
    library = ctypes.CDLL(str(prefix() / "lib" / "kiln" / "libkiln_launcher.so"))
    for name, parameters in _SIGNATURES.items():
        function = getattr(library, name)
        function.argtypes, function.restype = parameters, c_char_p
    return library


def raise_if(error: bytes | None) -> None:
    if error is not None:
        raise KernelError(json.loads(error))
