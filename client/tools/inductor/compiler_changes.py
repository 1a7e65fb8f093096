"""Finds what the program has changed in PyTorch's compiler since the compiler was imported.

A registered lowering, decomposition or backend, and a function that was replaced, are all found by
comparing the compiler's modules, classes and tables with copies that were made at their import.
"""

from __future__ import annotations

import atexit
import contextlib
import operator
import re
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from _kiln_hook import PACKAGE
from _kiln_hook.entries import NotServed

from . import foreign_code as code
from . import is_part_of_compiler
from .description import Description

# Code in these modules can run after the graph's passes, so the graph does not show its effect.
_LATE_MODULES = re.compile(
    r"triton\.|torch\.(_inductor(?!\.(exc|decomposition|pattern_matcher|standalone_compile)$)"
    r"|_prims_common|utils\._sympy|fx\.interpreter|fx\.experimental\.(sym_node|symbolic_shapes))"
)
_MODULES_WITH_TABLES = ("torch._inductor", "torch._decomp", "torch._functorch")
# Every change in these tables counts. Other tables may be caches, so only foreign code counts
# there.
_REGISTRIES = {
    *("lowerings", "user_lowerings", "_maybe_layout_constraints", "needs_realized_inputs"),
    *("decompositions", "extra_random_decomps", "decomposition_table"),
    *("pre_autograd_decomposition_table", "inplaceable_ops", "noop_registry"),
}
# Tables with these names are not watched. They hold nothing that a compile calls, and are large.
_CACHES = re.compile(r"^__|cache|^_known_precompiled_patterns$")
# A function in these attributes is only shown the generated code, after a hit too.
_OBSERVERS = {"save_output_code"}
_ABSENT = "(absent)"
_BODY = operator.attrgetter("__code__")
_IDLE_WRAPPERS = (PACKAGE, "torch._compile", "torch._dynamo.")


class Change(NamedTuple):
    # What was changed, for messages and keys.
    name: str
    # Whether the change can take effect after the graph's passes.
    is_late: bool
    # The name of a foreign operator, if the change affects only graphs that use that operator.
    only_for: str | None = None
    # The new value as a key describes it, or None if the change brings in foreign code.
    description: object = None


def _items(live: Any) -> Any:
    if isinstance(live, (dict, types.MappingProxyType)):
        return live
    return {each: True for each in list(live)} if code.is_set(live) else dict(enumerate(live))


def _function_in(value: Any) -> Any:
    return value.__func__ if type(value) in (staticmethod, classmethod) else value


def _is_from_foreign_file(value: Any) -> bool:
    """Returns whether `value` is a function that a foreign source file defines.

    PyTorch builds many of its own functions from strings, and such functions have no file.
    """
    is_function = type(value) is types.FunctionType
    return is_function and value.__code__.co_filename[:1] == "/" and not code.is_own(value)


class _Watched:
    """Watches a table, or a module's or a class's attributes, for changes since the import."""

    def __init__(self, name: str, live: Any, *, is_late: bool, is_table: bool) -> None:
        self.name, self.live, self.is_late, self.is_table = name, live, is_late, is_table
        # An import hook of the program's may have been at work already.
        self.imported = {k: v for k, v in _items(live).items() if not _is_from_foreign_file(v)}
        functions = map(_function_in, self.imported.values())
        self._functions = [each for each in functions if type(each) is types.FunctionType]
        self._bodies = list(map(_BODY, self._functions))
        self._is_registry = is_table and (name in _REGISTRIES or self._is_constant(name, live))

    def changes(self) -> Iterator[Change]:
        if list(map(_BODY, self._functions)) != self._bodies:
            yield Change(f"a function of {self.name}", self.is_late)
        now, imported = _items(self.live).copy(), self.imported
        # Nearly everything is unchanged, and this finds that out without a loop in Python.
        is_same = len(now) == len(imported) and all(map(operator.is_, now, imported))
        if is_same and all(map(operator.is_, now.values(), imported.values())):
            return
        for key in now.keys() | imported.keys():
            old, new = imported.get(key, _ABSENT), now.get(key, _ABSENT)
            if new is not old and (change := self._change(key, old, new)):
                yield change

    def _is_constant(self, name: object, value: Any) -> bool:
        """Returns whether this is an upper-case limit or list in a module that acts after passes.

        In the other modules, upper-case names of this kind are counters.
        """
        is_data = type(value) in (int, float) or (code.is_container(value) and bool(value))
        return self.is_late and isinstance(name, str) and name.isupper() and is_data

    def _change(self, key: Any, old: Any, new: Any) -> Change | None:
        if self.is_table:
            is_foreign, counts = code.holds_foreign_code(new), self._is_registry
        elif key in _OBSERVERS or _is_idle_wrapper(new, old):
            return None
        else:
            # A registry that has been replaced as a whole is no longer watched.
            is_foreign = (
                key in _REGISTRIES if code.is_container(new) else code.holds_foreign_code(new)
            )
            was_code = callable(old) or code.parts_of_callable(old) is not None
            counts = was_code or self._is_constant(key, old)
        if not (is_foreign or counts):
            return None
        name = f"{self.name}[{key}]" if self.is_table else f"{self.name}.{key}"
        only_for = code.operator_name(key) if code.is_foreign_operator(key) else None
        description = None
        with contextlib.suppress(NotServed):
            description = None if is_foreign else Description(strict=True).of(new)
        return Change(name, self.is_late, only_for, description)


def _is_idle_wrapper(new: Any, old: Any) -> bool:
    """Returns whether `new` is `old` in wrappers of the hook or Dynamo, which keep its results."""
    new, old = _function_in(new), _function_in(old)
    while new is not old and type(new) is types.FunctionType:
        if not str(new.__globals__.get("__name__")).startswith(_IDLE_WRAPPERS):
            return False
        new = getattr(new, "__wrapped__", old)
    return new is old


_namespaces: list[_Watched] = []
# By id, since several modules import the same table.
_tables: dict[int, _Watched] = {}
_not_yet_copied: list[types.ModuleType] = []
copied_modules: set[str] = set()


@atexit.register
def _forget() -> None:
    """Drops the copies, which would keep PyTorch's objects alive until destructors cannot run."""
    for kept in (_namespaces, _tables, _not_yet_copied, copied_modules):
        kept.clear()


def _is_within_watched_import() -> bool:
    frame: types.FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "<module>":
            if not code.is_own_file(frame.f_code.co_filename):
                return False
            if is_part_of_compiler(frame.f_globals.get("__name__", "")):
                return True
        frame = frame.f_back
    return False


def watch(module: types.ModuleType) -> None:
    """Starts to watch a module that has just been imported.

    The compiler's modules that import it may still add to its tables, so it is not copied until
    their imports have ended.
    """
    _not_yet_copied.append(module)
    if not _is_within_watched_import():
        _copy_imported_modules()


def _copy_imported_modules() -> None:
    while _not_yet_copied:
        _copy(_not_yet_copied.pop())


def _copy(module: types.ModuleType) -> None:
    name = module.__name__
    copied_modules.add(name)
    is_late = bool(_LATE_MODULES.match(name))
    _namespaces.append(_Watched(name, vars(module), is_late=is_late, is_table=False))
    for key, value in list(vars(module).items()):
        if issubclass(type(value), type) and value.__module__ == name:
            label = f"{name}.{key}"
            _namespaces.append(_Watched(label, vars(value), is_late=is_late, is_table=False))
        elif name.startswith(_MODULES_WITH_TABLES) and _is_table(key, value):
            acts_late = is_late and "decomp" not in key and ".fx_passes" not in name
            if id(value) not in _tables:
                _tables[id(value)] = _Watched(key, value, is_late=acts_late, is_table=True)
            _tables[id(value)].is_late |= acts_late


def _is_table(name: str, value: Any) -> bool:
    is_mutable = code.is_container(value) and not isinstance(value, (tuple, frozenset))
    return is_mutable and not _CACHES.search(name)


@contextlib.contextmanager
def made_by_pytorch(key: Any) -> Iterator[None]:
    """Treats what is registered under `key` during the block as PyTorch's own, and not a change.

    A hit would skip that registration.
    """
    tables = [each for each in _tables.values() if each.name in _REGISTRIES]
    before = [_items(each.live).get(key, _ABSENT) for each in tables]
    yield
    for table, old in zip(tables, before):
        new = _items(table.live).get(key, _ABSENT)
        if new is not old:
            table.imported[key] = new


def find() -> list[Change]:
    _copy_imported_modules()
    found = [change for each in [*_namespaces, *_tables.values()] for change in each.changes()]
    return sorted(found, key=lambda change: change.name)
