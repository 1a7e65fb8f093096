"""Serves the compilers that run in Python under `kiln run`, with the standard library alone.

Every Python process loads this file, so it only waits for imports. When a package that a tool's
tool.toml lists is first imported, the tool's own package is loaded from `tools`. That package has:

- `tool`, its `entries.Tool`;
- `PATCHES`, which maps a module's name, or the start of a name and a `*`, to the function that is
  given the module once it has been imported. To load the function only then, name it as
  "file.function";
- `COMPILER`, which is counted if `--tools` leaves the tool out. It has one or more modules, with
  spaces between them, and then each name that a release gives to the function that compiles;
- optionally `EXPLAIN_PATCHES`, which are applied in the same way under `--explain` and `--as`;
- optionally `EMULATION_PATCHES`, which take the place of `PATCHES` under `--as`.
"""

from __future__ import annotations

import os
import sys

# Importing `typing` would slow every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

PACKAGE = __name__
FOLDER = os.path.dirname(__file__)

# These are read at import, since a program may clear its environment. client/guest/protocol.h
# describes the variables.
RELAY_SOCKET = os.environ.get("KILN_RELAY", "")
BASE_DIR = os.environ.get("KILN_BASE_DIR", "")
IS_RECORDING = bool(os.environ.get("KILN_RECORD"))
_IS_EXPLAINING = bool(os.environ.get("KILN_EXPLAIN"))
EMULATED_GPU = os.environ.get("KILN_AS", "")
_SERVED_TOOLS = os.environ.get("KILN_HOOKS", "").split(",")
PACKAGES_AND_TOOLS = [pair.split("=") for pair in os.environ.get("KILN_PACKAGES", "").split()]
_faulty_tools: set[str] = set()


def require_module(name: str) -> None:
    """Raises ModuleNotFoundError if the framework's release lacks the module.

    Without this check, the module's patch would never run, and the user would not be told.
    """
    from importlib.util import find_spec

    if name not in sys.modules and find_spec(name) is None:
        raise ModuleNotFoundError(name)


def _patches_for(name: str) -> list[tuple[Any, Any]]:
    """Returns the patches for a module, as pairs of a tool's package and a patch."""
    found = []
    for package, tool in PACKAGES_AND_TOOLS:
        if package != name.partition(".")[0] or tool in _faulty_tools:
            continue
        from importlib import import_module

        try:
            owner = import_module(f"{PACKAGE}.tools.{tool}")
        except Exception as problem:
            # The program's own import must not fail for a fault of Kiln's.
            _faulty_tools.add(tool)
            detail = f"Kiln's support for it cannot be loaded: {problem!r}"
            import_module(f"{PACKAGE}.entries").Tool(tool).fall_back(detail)
            continue
        counted = dict.fromkeys(getattr(owner, "COMPILER", [""])[0].split())
        unserved = getattr(owner, "EMULATION_PATCHES", {}) if EMULATED_GPU else counted
        patches = [*(owner.PATCHES if tool in _SERVED_TOOLS else unserved).items()]
        patches += getattr(owner, "EXPLAIN_PATCHES", {}).items() if _IS_EXPLAINING else []
        for pattern, patch in patches:
            is_match = name.startswith(pattern[:-1]) if pattern[-1] == "*" else name == pattern
            if is_match and (owner, patch) not in found:
                found.append((owner, patch))
    return found


def _apply(owner: Any, patch: Any, module: ModuleType) -> None:
    from importlib import import_module

    def apply() -> None:
        if patch is None:
            import_module(f"{PACKAGE}.patching").count(owner.tool, module, owner.COMPILER[1:])
        elif callable(patch):
            patch(module)
        else:
            file, function = patch.split(".")
            getattr(import_module(f"{owner.__name__}.{file}"), function)(module)

    owner.tool.attempt(apply)


class _PatchingLoader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        for owner, patch in _patches_for(self._spec.name):
            _apply(owner, patch, module)


class _Finder:
    def __init__(self) -> None:
        # Another finder may ask all finders again, this finder included.
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not _patches_for(name) or name in self._finding:
            return None
        self._finding.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(
                filter(None, (each.find_spec(name, path, target) for each in finders)), None
            )
        finally:
            self._finding.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _PatchingLoader(spec)  # type: ignore[assignment]
        return spec


def install() -> None:
    if RELAY_SOCKET and not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
