"""Caches Triton's hash of its own files, which otherwise takes each process half a second.

That hash reads 400 MB in one stream. Kiln digests the same files on several cores, and keeps
Triton's result under that digest.
"""

from __future__ import annotations

import os
import sys
from typing import Any

from _kiln_hook import files
from _kiln_hook.keys import COMPILER
from _kiln_hook.patching import Call, wrap

from . import package_of, tool
from .switches import is_on

# The releases whose hash is known to cover no files other than those that `_digests` reads.
_RELEASES = tuple(f"3.{minor}." for minor in range(2, 10))
# Triton's hash, by package. A worker receives the hash from the program that started it.
known: dict[str, str] = {}


def _digests(root: str) -> dict[str, str]:
    found = [f"{root}/runtime/cache.py", f"{root}/_C/libtriton.so"]
    for part in ("backends", "compiler", "language"):
        for folder, folders, names in os.walk(f"{root}/{part}", followlinks=True):
            # Triton descends only into folders that are Python packages.
            is_package = any(name.startswith("__init__.") for name in names)
            folders[:] = [name for name in folders if is_package and name != "__pycache__"]
            modules = [name for name in names if name.endswith((".py", ".pyc", ".so"))]
            if is_package or folder == f"{root}/{part}":
                found += [f"{folder}/{name}" for name in modules]
    return {path.removeprefix(root): files.digest(path) for path in sorted(found)}


def serve_triton_key(module: Any) -> None:
    """Wraps `triton_key` if this module defines it. The function moved after Triton 3.3."""
    original = getattr(module, "triton_key", None)
    if getattr(original, "__module__", None) != module.__name__:
        return
    package = package_of(module.__name__)

    @wrap(tool, module, "triton_key")
    def _(call: Call) -> Any:
        if package in known:
            return known[package]
        version = sys.modules[package].__version__
        if not is_on(package) or not version.startswith(_RELEASES):
            return call()
        root = os.path.dirname(os.path.dirname(os.path.abspath(module.__file__)))
        outputs = tool.get_or_make(
            "Triton's hash of itself",
            [(COMPILER, "Triton", [package, version, _digests(root)])],
            lambda: {"hash": call().encode()},
            auxiliary=True,
        )
        known[package] = outputs["hash"].decode()
        return known[package]
