"""Launching, through the C++ client's loader."""

from __future__ import annotations

import ctypes
import functools
import json
import weakref
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

from ._arguments import pack, placement
from ._errors import KernelError
from ._programs import prefix
from ._requests import Dims, Launch
from ._types import Json, Resources, Verdict, from_json


@functools.cache
def _launcher() -> ctypes.CDLL:
    library = ctypes.CDLL(str(prefix() / "lib" / "kiln" / "libkiln_launcher.so"))
    signatures: dict[str, list[Any]] = {
        "kiln_load": [c_char_p, c_char_p, c_size_t, c_void_p],
        "kiln_prepare": [c_void_p, c_char_p, c_void_p, c_void_p],
        "kiln_launch": [c_void_p, c_void_p, c_int, c_char_p, c_void_p, c_size_t],
        "kiln_check": [c_void_p, c_int, c_void_p],
        "kiln_function": [c_void_p, c_int, c_void_p],
    }
    for name, parameters in signatures.items():
        function = getattr(library, name)
        function.argtypes, function.restype = parameters, c_char_p
    return library


def _raise_if(error: bytes | None) -> None:
    if error is not None:
        raise KernelError(json.loads(error))


def _own(owner: object, handle: c_void_p, release: Any) -> None:
    # At exit the driver may be gone already.
    finalizer: Any = weakref.finalize(owner, release, handle)
    finalizer.atexit = False


class Module:
    def __init__(self, artifact: Json, binary: bytes) -> None:
        self.handle = c_void_p()
        described = json.dumps(artifact).encode()
        _raise_if(_launcher().kiln_load(described, binary, len(binary), byref(self.handle)))
        _own(self, self.handle, _launcher().kiln_unload)


class _Prepared:
    def __init__(self, module: Module, launch: Launch) -> None:
        self.handle, resources = c_void_p(), c_char_p()
        described = json.dumps(launch._json()).encode()
        _raise_if(
            _launcher().kiln_prepare(module.handle, described, byref(self.handle), byref(resources))
        )
        self.resources = resources.value or b""
        _own(self, self.handle, _launcher().kiln_forget)


def _hashable(dims: Dims | None) -> Dims | None:
    return tuple(dims) if isinstance(dims, Sequence) else dims


class Kernel:
    """One kernel of a cubin. Each launch is checked against the live GPU, and opted in for."""

    def __init__(self, module: Module, name: str) -> None:
        self._prepare = functools.lru_cache(maxsize=256)(functools.partial(_Prepared, module))
        self.resources: Resources = from_json(
            Resources, json.loads(self._prepare(Launch(name)).resources)
        )

    def _prepared(self, launch: Launch) -> _Prepared:
        grid, block, cluster = map(_hashable, (launch.grid, launch.block, launch.cluster))
        return self._prepare(
            Launch(self.resources.name, grid, block, launch.smem, cluster, launch.cooperative)
        )

    def __call__(
        self,
        *arguments: Any,
        grid: Dims,
        block: Dims | None = None,
        smem: int | str = 0,
        cluster: Dims | None = None,
        cooperative: bool = False,
        stream: Any = None,
    ) -> None:
        """Launches on `stream`, or else on the current stream of the arguments' framework.

        Arguments are tensors and arrays on the GPU, None, numbers, TensorMaps, and by-value
        structs as ctypes or NumPy records or bytes. A cubin records its parameters' sizes but not
        their types, so a float parameter needs a float: 2.0, not 2.
        """
        packed = pack(self.resources, arguments)
        sizes = (c_size_t * len(packed))(*map(len, packed))
        prepared = self._prepared(Launch("", grid, block, smem, cluster, cooperative))
        handle, device = placement(arguments, stream)
        _raise_if(
            _launcher().kiln_launch(
                prepared.handle, handle, device, b"".join(packed), sizes, len(packed)
            )
        )

    def check(self, launch: Launch, device: int = -1) -> Verdict:
        """The verdict on a launch, on the current GPU or the one given."""
        prepared, text = self._prepared(launch), c_char_p()
        _raise_if(_launcher().kiln_check(prepared.handle, device, byref(text)))
        verdict = json.loads(text.value or b"")
        if "error" in verdict:
            raise KernelError(verdict["error"])
        return from_json(Verdict, verdict)

    def function(self, launch: Launch, device: int = -1) -> int:
        """The CUfunction, opted in for the launch. It lives as long as this object."""
        prepared, function = self._prepared(launch), c_void_p()
        _raise_if(_launcher().kiln_function(prepared.handle, device, byref(function)))
        return function.value or 0
