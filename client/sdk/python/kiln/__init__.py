"""Compile CUDA kernels once, learn before launch what will not fit, and launch them."""

import sys as _sys

from ._check import Check, CheckedKernel, Counts, DeviceCheck, FamilyGap, LibraryCheck, check
from ._client import AsyncClient, Client
from ._errors import KernelError, KilnError, ServiceError
from ._gpus import gpus
from ._judgements import Judgement
from ._kernel import Kernel
from ._requests import Budget, Job, Launch, Program, Variant
from ._results import Compiled, Selection
from ._stubs import StubFinder as _StubFinder
from ._tensor_map import TensorMap
from ._types import (
    Device,
    Diagnostic,
    Fix,
    Limits,
    LoaderAttributes,
    Occupancy,
    Parameter,
    Resources,
    Stats,
    Verdict,
)

_sys.meta_path.append(_StubFinder)

__all__ = [
    "AsyncClient",
    "Budget",
    "Check",
    "CheckedKernel",
    "Client",
    "Compiled",
    "Counts",
    "Device",
    "DeviceCheck",
    "Diagnostic",
    "FamilyGap",
    "Fix",
    "Job",
    "Judgement",
    "Kernel",
    "KernelError",
    "KilnError",
    "Launch",
    "LibraryCheck",
    "Limits",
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
    "check",
    "gpus",
]
