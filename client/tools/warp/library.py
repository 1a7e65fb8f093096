"""Keys warp.so, into which NVRTC, nvJitLink and MathDx are linked, and the variables they read."""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import re
import sys
from typing import Any

from _kiln_hook import files, keys, nvidia
from _kiln_hook.entries import NotServed

_WATCHING_VARIABLES = ("WARP_DEBUG", "WARP_DUMP_LTOIR")
# An ELF note that holds a build id of 20 bytes.
_BUILD_ID = re.compile(rb"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0(.{20})", re.DOTALL)


class _SymbolInfo(ctypes.Structure):
    """The C library's Dl_info."""

    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
    )


@functools.cache
def _build_of(library: Any) -> str:
    """Returns the library's build id, or a digest of its file if it has no build id.

    The build id is the linker's digest of the library, which would take long to read whole.
    """
    info = _SymbolInfo()
    if not ctypes.CDLL(None).dladdr(library["wp_cuda_compile_program"], ctypes.byref(info)):
        raise OSError("Warp's library is not loaded")
    note = _BUILD_ID.search(ctypes.string_at(info.base, mmap.PAGESIZE))
    return note[1].hex() if note else files.program(os.fsdecode(info.file))


def require_on() -> None:
    warp = sys.modules["warp"]
    if (
        not warp.config.cache_kernels
        or warp.config.log_level <= warp.LOG_DEBUG
        or any(name in os.environ for name in _WATCHING_VARIABLES)
    ):
        raise NotServed("Warp has been told not to cache, or to show its compiles", "switched_off")


def fields(*more_of_warp: object) -> list[keys.Field]:
    """Returns Warp's key fields. `more_of_warp` identifies other Warp files in the compile."""
    build = _build_of(sys.modules["warp._src.context"].runtime.core)
    return [
        (keys.COMPILER, "Warp", [build, *more_of_warp]),
        *keys.each(keys.VARIABLE, nvidia.variables()),
    ]
