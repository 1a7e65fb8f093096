"""The classes that describe a request, and their conversion to protobuf's JSON."""

from __future__ import annotations

import base64
import operator
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ._input_files import read_binary, read_source
from ._spellings import Dims, size_of, sizes_of, split_targets
from ._types import Device, Json

PathLike = str | os.PathLike[str]
Output = Literal["cubin", "ptx", "lto-ir", "lto_ir", "fatbin"]


def encoded(text: str | bytes) -> str:
    return base64.b64encode(text.encode() if isinstance(text, str) else text).decode()


def listed(values: Any) -> list[Any]:
    """Returns the values as a list. A single string or path becomes a list of one value."""
    return [values] if isinstance(values, str | os.PathLike) else list(values)


def gpu_names(gpus: str | Device | Sequence[str | Device]) -> list[str]:
    """Returns one name for each GPU. A string may name several, as on the command line."""
    names = []
    for gpu in [gpus] if isinstance(gpus, Device) else listed(gpus):
        names += [gpu.name] if isinstance(gpu, Device) else split_targets(str(gpu))
    return names


def one_target(target: str, advice: str) -> list[str]:
    """Returns the target in a list. Raises ValueError unless exactly one target is named."""
    targets = gpu_names(target)
    if len(targets) != 1:
        raise ValueError(f"this takes one target, not {target!r}: {advice}")
    return targets


def _dim3(dims: Dims) -> Json:
    return dict(zip("xyz", sizes_of(dims), strict=False))


def _output_kind(output: str) -> str:
    kind = output.upper().replace("-", "_").replace("LTOIR", "LTO_IR")
    if kind not in ("CUBIN", "PTX", "LTO_IR", "FATBIN"):
        raise ValueError(f'output is "cubin", "ptx", "lto-ir" or "fatbin", not {output!r}')
    return kind


def _macro(name: str, value: object) -> str:
    if value is None:
        return f"-D{name}"
    # The preprocessor would read True as 0. NumPy's bool is not a subclass of Python's bool.
    is_bool = isinstance(value, bool) or str(getattr(value, "dtype", "")).endswith("bool")
    # As with nvcc, a bare comma would start another macro.
    return f"-D{name}=" + f"{int(bool(value)) if is_bool else value}".replace(",", "\\,")


@dataclass(frozen=True)
class Program:
    """CUDA source and how to compile it.

    The daemon may read headers from `include_dirs` and from the folders in `roots`. If `name` is an
    absolute path, it may also read headers from that file's folder and repository.
    """

    source: str | bytes
    name: str = ""
    headers: Mapping[str, str | bytes] = field(default_factory=dict)
    defines: Mapping[str, object] = field(default_factory=dict)
    options: Sequence[str] = ()
    name_expressions: Sequence[str] = ()
    include_dirs: Sequence[PathLike] = ()
    roots: Sequence[PathLike] = ()

    @classmethod
    def from_file(cls, path: PathLike, **settings: Any) -> Program:
        """Reads a source file into a Program. `settings` are further fields, such as `defines`."""
        return cls(read_source(Path(path)), name=str(Path(path).absolute()), **settings)

    def with_defines(self, **defines: object) -> Program:
        """Returns a copy of the program with these macros added or replaced."""
        return replace(self, defines={**self.defines, **defines})

    def _json(self) -> Json:
        options = listed(self.options)
        return {
            "source_data": encoded(self.source),
            "name": self.name,
            "headers": [{"name": n, "data": encoded(text)} for n, text in self.headers.items()],
            "options": [
                *(_macro(name, value) for name, value in self.defines.items()),
                *(f"-I{Path(folder).absolute()}" for folder in listed(self.include_dirs)),
                *options,
            ],
            "name_expressions": listed(self.name_expressions),
        }

    def _roots(self) -> list[str]:
        return [str(Path(root).absolute()) for root in listed(self.roots)]


def as_program(program: Program | str) -> Program:
    return Program(program) if isinstance(program, str) else program


@dataclass(frozen=True)
class Launch:
    """The configuration of a kernel launch, to be checked against a GPU's limits.

    `smem` is the dynamic shared memory: a number of bytes, a size such as "96K", "max" or
    "@SYMBOL".
    """

    #: The name of the kernel. It may be empty if the binary has only one kernel.
    kernel: str = ""
    grid: Dims | None = None
    block: Dims | None = None
    #: None means 0 bytes, except in `kiln.check`, where it means that the size is unknown.
    smem: int | str | None = None
    cluster: Dims | None = None
    cooperative: bool = False

    def _json(self) -> Json:
        shapes = {"grid": self.grid, "block": self.block, "cluster": self.cluster}
        message: Json = {name: _dim3(dims) for name, dims in shapes.items() if dims is not None}
        message |= {"kernel": self.kernel, "cooperative": self.cooperative}
        if self.smem is None:
            return message
        size = size_of(self.smem) if isinstance(self.smem, str) else operator.index(self.smem)
        if size is not None and 0 <= size < 2**32:
            message["dynamic_shared_bytes"] = size
        elif str(self.smem).lower() == "max":
            message["dynamic_shared_max"] = True
        elif str(self.smem).startswith("@"):
            message["dynamic_shared_symbol"] = str(self.smem)[1:]
        else:
            raise ValueError(f'smem is bytes, "96K", "max" or "@SYMBOL", not {self.smem!r}')
        return message


@dataclass(frozen=True)
class Budget:
    """Your own limits on register spills and occupancy.

    A kernel or a launch that breaks a limit is refused with BUDGET_EXCEEDED.
    """

    max_spill_bytes: int | None = None
    min_blocks_per_sm: int | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value is not None and not 0 <= operator.index(value) < 2**32:
                raise ValueError(f"{name} must be a count from 0, or None, not {value!r}")


def budget_json(*budgets: Budget | None) -> Json:
    """Merges budgets. The limits of a later budget replace those of an earlier budget."""
    return {
        name: operator.index(value)
        for budget in budgets
        for name, value in asdict(budget or Budget()).items()
        if value is not None
    }


def checks(launches: Sequence[Launch], devices: Sequence[str | Device]) -> Json:
    return {
        "launches": [launch._json() for launch in launches],
        "devices": [{"name": device} for device in gpu_names(devices)],
    }


@dataclass(frozen=True)
class Job:
    """One program for one target. Its launches are checked on `devices`, or else on the target."""

    program: Program | str
    target: str = "native"
    launches: Sequence[Launch] = ()
    devices: Sequence[str] = ()
    output: Output = "cubin"
    toolchain: str = ""
    cache_only: bool = False
    budget: Budget | None = None

    def _json(self) -> Json:
        return {
            "program": as_program(self.program)._json(),
            "targets": one_target(self.target, "give Client.batch a Job for each"),
            "output": _output_kind(self.output),
            "budget": budget_json(self.budget),
            "toolchain": self.toolchain,
            "cache_only": self.cache_only,
            **checks(self.launches, self.devices),
        }


@dataclass(frozen=True)
class Variant:
    """One of several versions of a kernel, as a candidate for `select` or `judge`."""

    name: str
    program: Program | str
    launches: Sequence[Launch] = ()
    #: If targets are given, the variant is considered only for GPUs of their architectures.
    targets: Sequence[str] = ()
    #: The limits of this budget replace those of the call's budget.
    budget: Budget | None = None

    def _json(self) -> Json:
        launches = [launch._json() for launch in self.launches]
        return {
            "name": self.name,
            "program": as_program(self.program)._json(),
            "launches": launches,
            "targets": gpu_names(self.targets),
            "budget": budget_json(self.budget),
        }


#: Source or PTX as text, a binary's bytes, or the path of a file of either kind.
LinkInput = Program | str | bytes | os.PathLike[str]
_BINARY_SUFFIXES = (".ptx", ".cubin", ".ltoir", ".fatbin", ".o", ".a")


def program_of_input(given: LinkInput) -> Program | None:
    """Returns the program of an input that is source code, or None for a binary."""
    if isinstance(given, bytes | bytearray | memoryview):
        return None
    if isinstance(given, os.PathLike):
        return None if Path(given).suffix in _BINARY_SUFFIXES else Program.from_file(given)
    if not isinstance(given, Program | str):
        raise TypeError(f"an input is a Program, text, bytes or a Path, not {given!r}")
    return as_program(given)


def link_input(given: LinkInput) -> tuple[Json, list[str]]:
    """Returns the input as JSON, and the folders from which its headers may be read."""
    if isinstance(given, bytes | bytearray | memoryview):
        return {"data": encoded(bytes(given))}, []
    if (program := program_of_input(given)) is not None:
        return {"program": program._json()}, program._roots()
    assert isinstance(given, os.PathLike)
    path = Path(given)
    return {"name": str(path), "data": encoded(read_binary(path))}, []
