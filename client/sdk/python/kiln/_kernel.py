"""Loads and launches kernels, through the C++ client's loader."""

from __future__ import annotations

import functools
import json
import weakref
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_size_t, c_void_p
from typing import Any

from ._arguments import pack
from ._arrays import as_array
from ._errors import KernelError
from ._launcher import launcher, raise_if
from ._requests import Launch
from ._signatures import Probe, Signature
from ._spellings import Dims
from ._streams import order, streams_for
from ._types import Json, Resources, Verdict, from_json


def _own(owner: object, handle: c_void_p, release: Any) -> None:
    # The handle is not released at exit, when another thread may still be launching.
    finalizer: Any = weakref.finalize(owner, release, handle)
    finalizer.atexit = False


class Module:
    def __init__(self, artifact: Json, binary: bytes) -> None:
        self.handle = c_void_p()
        described = json.dumps(artifact).encode()
        raise_if(launcher().kiln_load(described, binary, len(binary), byref(self.handle)))
        _own(self, self.handle, launcher().kiln_unload)


class _Prepared:
    def __init__(self, module: Module, launch: Launch) -> None:
        self.handle, resources = c_void_p(), c_char_p()
        described = json.dumps(launch._json()).encode()
        raise_if(
            launcher().kiln_prepare(module.handle, described, byref(self.handle), byref(resources))
        )
        self.resources = resources.value or b""
        _own(self, self.handle, launcher().kiln_forget)


def _hashable(dims: Dims | None) -> Dims | None:
    return tuple(dims) if isinstance(dims, Sequence) and not isinstance(dims, str) else dims


class Kernel:
    """One kernel of a cubin. Call the object to launch the kernel.

    Each launch is first checked against the GPU's limits, and the opt-in attributes that it needs,
    such as for large shared memory, are set.
    """

    def __init__(self, module: Module, name: str, probe: Probe | None = None) -> None:
        self._prepare = functools.lru_cache(maxsize=256)(functools.partial(_Prepared, module))
        self.resources: Resources = from_json(
            Resources, json.loads(self._prepare(Launch(name)).resources)
        )
        self._signature = Signature(self.resources, probe)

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
        """Launches the kernel. Raises a KernelError if the launch or an argument is refused.

        An argument may be a tensor or an array on the GPU, None (a null pointer), a number, a
        TensorMap, or a by-value struct given as a ctypes value, a NumPy record or bytes. A Python
        number is converted to its parameter's type, and a value of the wrong kind is refused.

        Without `stream`, the launch goes on the current PyTorch or CuPy stream, or on the stream
        that an array's __cuda_array_interface__ names, or else on the default stream.
        """
        prepared = self._prepared(Launch("", grid, block, smem, cluster, cooperative))
        arrays = [as_array(argument) for argument in arguments]
        chosen, others = streams_for([array for array in arrays if array], stream)
        packed = pack(self._signature, arguments, arrays, chosen.handle)
        sizes = (c_size_t * len(packed))(*map(len, packed))
        for other in others:
            order(other, chosen)
        raise_if(
            launcher().kiln_launch(prepared.handle, *chosen, b"".join(packed), sizes, len(packed))
        )
        for other in others:
            order(chosen, other)

    def check(self, launch: Launch, device: int = -1) -> Verdict:
        """Checks a launch on the current GPU or on `device`. Raises a KernelError if refused."""
        prepared, text = self._prepared(launch), c_char_p()
        raise_if(launcher().kiln_check(prepared.handle, device, byref(text)))
        verdict = json.loads(text.value or b"")
        if "error" in verdict:
            raise KernelError(verdict["error"])
        return from_json(Verdict, verdict)

    def function(self, launch: Launch, device: int = -1) -> int:
        """Returns the CUfunction, with the attributes that the launch needs already set.

        The function stays valid for as long as its CUDA context exists.
        """
        prepared, function = self._prepared(launch), c_void_p()
        raise_if(launcher().kiln_function(prepared.handle, device, byref(function)))
        return function.value or 0
