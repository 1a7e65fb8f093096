"""Stores the warnings that PyTorch issues during a compile, so that a hit can issue them too."""

from __future__ import annotations

import builtins
import contextlib
import json
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

from _kiln_hook.entries import Outputs

from .foreign_code import loaded

_WARNINGS_FILE = "warnings.json"

# Each warning has its message, its category's name, its file relative to PyTorch's folder, and its
# line.
Warnings = list[tuple[str, str, str, int]]


def _root() -> str:
    return str(loaded("torch").__path__[0]) + os.sep


def fatal_filters() -> list[str]:
    """Returns the warning filters for a key, if any turns a built-in warning into an error.

    A program with such a filter may fail where another program compiles.
    """
    filters = list(warnings.filters)
    is_strict = any(each[0] == "error" and each[2].__module__ == "builtins" for each in filters)
    return [repr(each) for each in filters] if is_strict else []


@contextlib.contextmanager
def recorded(into: Warnings) -> Iterator[None]:
    """Appends to `into` the warnings from PyTorch's files that this thread shows in the block.

    Warnings from the program's own code are not recorded, since a hit issues them again anyway.
    """
    show, thread, is_recording = warnings.showwarning, threading.get_ident(), True

    def note(message: Any, category: Any, filename: str, lineno: int, *rest: Any) -> None:
        if is_recording and threading.get_ident() == thread and filename.startswith(_root()):
            name = next(kind.__name__ for kind in category.__mro__ if kind.__module__ == "builtins")
            into.append((str(message), name, filename.removeprefix(_root()), lineno))
        show(message, category, filename, lineno, *rest)

    warnings.showwarning = note  # type: ignore[assignment]
    try:
        yield
    finally:
        is_recording = False
        # Another thread, or the program, may have put a function of its own in front.
        if warnings.showwarning is note:
            warnings.showwarning = show


def as_outputs(given: Warnings) -> Outputs:
    return {_WARNINGS_FILE: json.dumps(given).encode()} if given else {}


def replay(outputs: Outputs) -> None:
    for message, category, path, line in json.loads(outputs.get(_WARNINGS_FILE, b"[]")):
        name = "torch." + path.removesuffix(".py").replace(os.sep, ".")
        # With the module's own registry, a warning that has been shown is not shown again.
        names = vars(sys.modules[name]) if name in sys.modules else globals()
        registry = names.setdefault("__warningregistry__", {})
        kind = getattr(builtins, category)
        warnings.warn_explicit(message, kind, _root() + path, line, name, registry)
