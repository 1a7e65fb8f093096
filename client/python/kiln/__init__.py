"""Compile CUDA kernels once, learn before launch what will not fit, and launch them."""

from ._client import AsyncClient, Client
from ._errors import KernelError, KilnError, ServiceError
from ._kernel import Kernel
from ._requests import Job, Launch, Program, Variant
from ._results import Compiled, Selection
from ._tensor_map import TensorMap
from ._types import (
    Device,
    Diagnostic,
    Fix,
    LoaderAttributes,
    Occupancy,
    Parameter,
    Resources,
    Stats,
    Verdict,
)

__all__ = [
    "AsyncClient",
    "Client",
    "Compiled",
    "Device",
    "Diagnostic",
    "Fix",
    "Job",
    "Kernel",
    "KernelError",
    "KilnError",
    "Launch",
    "LoaderAttributes",
    "Occupancy",
    "Parameter",
    "Program",
    "Resources",
    "Selection",
    "ServiceError",
    "Stats",
    "TensorMap",
    "Variant",
    "Verdict",
]
