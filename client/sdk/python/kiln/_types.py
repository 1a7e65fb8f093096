"""The data classes that responses are made of. The files in proto/kiln/v1 describe each field."""

from __future__ import annotations

import dataclasses
import functools
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")


@functools.cache
def _fields(kind: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _convert(kind: Any, value: Any) -> Any:
    arguments = typing.get_args(kind)
    if type(None) in arguments:
        return None if value is None else _convert(arguments[0], value)
    if typing.get_origin(kind) is tuple:
        return tuple(_convert(arguments[0], item) for item in value)
    # Protobuf's JSON has 64-bit numbers as strings.
    return from_json(kind, value) if isinstance(value, dict) else kind(value)


def from_json(kind: Callable[..., T], message: Json) -> T:
    return kind(**{name: _convert(hint, message.get(name)) for name, hint in _fields(kind).items()})


@dataclass(frozen=True)
class Fix:
    """A change that is suggested to avoid an error."""

    message: str
    setting: str
    value: int | None


@dataclass(frozen=True)
class Diagnostic:
    """One message of the compiler."""

    severity: str
    file: str
    line: int
    message: str
    number: int
    context: str


@dataclass(frozen=True)
class Parameter:
    offset: int
    size: int
    #: "INTEGER" (also a pointer), "FLOATING_POINT", "AGGREGATE" or "KIND_UNSPECIFIED".
    #: Two parameters are equal whether or not their kinds are known.
    kind: str = dataclasses.field(default="KIND_UNSPECIFIED", compare=False)


@dataclass(frozen=True)
class Resources:
    """One kernel: its names, its parameters, and the registers and memory that it uses."""

    name: str
    display_name: str
    registers: int
    static_shared_bytes: int
    local_bytes: int
    max_threads_per_block: int
    parameters: tuple[Parameter, ...]
    #: None if the binary does not record spills.
    spill_store_bytes: int | None = None
    spill_load_bytes: int | None = None


@dataclass(frozen=True)
class Limits:
    shared_bytes_per_block: int
    shared_bytes_per_block_opt_in: int
    shared_bytes_per_sm: int
    reserved_shared_bytes_per_block: int
    registers_per_block: int
    registers_per_sm: int
    threads_per_block: int
    threads_per_sm: int
    blocks_per_sm: int
    blocks_per_cluster: int
    blocks_per_cluster_non_portable: int


@dataclass(frozen=True)
class Device:
    name: str
    compute_capability: str
    #: 0 if the number of SMs is not known.
    sm_count: int
    limits: Limits | None = None


@dataclass(frozen=True)
class Occupancy:
    """How many blocks of a launch an SM can hold, and which resources limit that number."""

    blocks_per_sm: int
    fraction: float
    limited_by: tuple[str, ...]


@dataclass(frozen=True)
class LoaderAttributes:
    """The function attributes that must be set before a launch."""

    max_dynamic_shared_size_bytes: int
    non_portable_cluster_size_allowed: bool


@dataclass(frozen=True)
class Verdict:
    """The result of checking one launch on one GPU. `not_checked` lists what was left undecided."""

    status: str
    launch_index: int
    kernel: str
    device: Device
    dynamic_shared_bytes: int
    occupancy: Occupancy | None
    attributes: LoaderAttributes | None
    warnings: tuple[str, ...]
    not_checked: tuple[str, ...]


@dataclass(frozen=True)
class Stats:
    """A daemon's counts, summed over all tools."""

    pid: int
    requests: int
    compiles: int
    failed_compiles: int
    hits: int
    saved_seconds: float
    cache_entries: int
    cache_bytes: int
    #: In a fleet, the replica that these statistics come from.
    replica: str | None = None
