"""Reads the settings of Triton that decide whether Kiln serves its kernels and timings."""

from __future__ import annotations

import os
import re
from typing import Any

from _kiln_hook import PACKAGE
from _kiln_hook.entries import NotServed

from . import loaded

TRUE_WORDS = ("1", "true", "on", "yes", "y")
PLUGIN_VARIABLES = re.compile(r"(TRITON|LLVM|MLIR)_\w*PLUGIN_PATHS?")
# With any of these, the user wants to watch the compiler run.
_WATCHING_VARIABLES = re.compile(
    r"USE_IR_LOC|TRITON_(ALWAYS_COMPILE|KERNEL_OVERRIDE|ENABLE_LLVM_DEBUG|REPRODUCER_PATH)"
    r"|(TRITON|MLIR|LLVM|NVPTX)_\w*(DUMP(?!_DIR|_PATH)|TIMING|REMARK|DIAGNOSTICS)\w*"
)
_WATCHING_KNOBS = {
    "compilation": ("always_compile", "dump_ir", "override", "use_ir_loc"),
    "nvidia": ("dump_nvptx", "dump_ptxas_log"),
}


def knob(package: str, group: str, name: str) -> Any:
    """Returns a setting from `triton.knobs`, or None if this release lacks it, as before 3.4."""
    return getattr(getattr(loaded(package, "knobs"), group, None), name, None)


def is_set(pattern: re.Pattern[str]) -> bool:
    """Returns whether any environment variable whose name matches is turned on."""
    names = filter(pattern.fullmatch, os.environ)
    return any(os.environ[name] not in ("", "0") for name in names)


def is_on(package: str) -> bool:
    """Returns False if the user has set another cache manager, or wants the compiler to run."""
    return not (
        os.environ.get("TRITON_CACHE_MANAGER")
        or knob(package, "cache", "manager_class")
        or is_set(_WATCHING_VARIABLES)
        or any(
            knob(package, group, name) for group, names in _WATCHING_KNOBS.items() for name in names
        )
    )


def require_on(package: str) -> None:
    if not is_on(package):
        cause = "Triton is set to compile or dump every kernel, or has another cache manager"
        raise NotServed(cause, "switched_off")


def hide_from_dynamo(module: Any) -> None:
    """Makes torch.compile skip the hook's wrappers, as it skips Triton's own code."""
    if hasattr(module, "add"):
        module.add(PACKAGE)
