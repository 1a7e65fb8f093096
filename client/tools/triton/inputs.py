"""Describes all that Triton's front end and launcher can read for a kernel, without running them.

Triton's own key overlooks much, such as the members of modules and classes. Here each value is
either of a kind that can be described whole, or it raises Opaque.
"""

from __future__ import annotations

import ast
import dataclasses
import inspect
from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from _kiln_hook import paths

from . import loaded, package_of

_PLAIN_TYPES = (type(None), bool, int, float, str, bytes)
_PRINTERS = ("print", "static_print", "device_print")
# Python adds these to every class.
_SLOTS_OF_INSTANCES = ("__dict__", "__weakref__")
# Triton compiles a kernel apart for pointers that are multiples of this.
_ALIGNMENT = 16


class Opaque(Exception):
    """Only running the kernel's front end, or launching it, would show what it does."""


def is_tritons(package: str, function: Any) -> bool:
    """Both are asked, since a decorator gives its wrapper the module of what it wraps."""
    namespace = getattr(function, "__globals__", {})
    modules = [getattr(function, "__module__", None), namespace.get("__name__")]
    return all(package_of(module) == package for module in modules)


def _dotted_names(tree: ast.AST) -> Iterator[list[str]]:
    """Each name that the code reads, with the attributes that follow it."""
    waiting = [tree]
    while waiting:
        node, attributes = waiting.pop(), list[str]()
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if isinstance(node, ast.Name):
            yield [node.id, *attributes]
        else:
            waiting += ast.iter_child_nodes(node)


class Describer:
    """Turns values into what JSON can write, and what is the same in every process."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._language = loaded(package, "language")
        self._jitted = loaded(package, "runtime.jit").JITFunction
        # The functions and classes that have been described. They may refer to each other.
        self._numbers: dict[int, int] = {}

    def describe(self, value: Any) -> object:
        kind = type(value)
        if kind in _PLAIN_TYPES:
            return repr(value)
        if kind in (tuple, list):
            return [kind.__name__, *map(self.describe, value)]
        if kind is dict:
            return ["dict", *map(self.describe, value.items())]
        if kind is self._language.constexpr:
            return ["constexpr", self.describe(value.value)]
        if (name := self._name_in_library(value)) is not None:
            if name.rpartition(".")[2] in _PRINTERS:
                raise Opaque
            return ["library", name]
        if kind is type or isinstance(value, self._jitted):
            if id(value) in self._numbers:
                return self._numbers[id(value)]
            self._numbers[id(value)] = len(self._numbers)
            return self._of_class(value) if kind is type else self._of_kernel(value)
        if package_of(kind.__module__) == self._package:
            if isinstance(value, self._language.dtype) or hasattr(kind, "__members__"):
                return [kind.__name__, repr(value)]
            if dataclasses.is_dataclass(kind):
                return [
                    kind.__name__,
                    {k: self.describe_argument(v) for k, v in vars(value).items()},
                ]
        raise Opaque

    def describe_argument(self, value: Any) -> object:
        """Of a tensor, this gives all but its place and its content."""
        if type(value) is tuple:
            return ["tuple", *map(self.describe_argument, value)]
        if not hasattr(value, "data_ptr"):
            return self.describe(value)
        shape = list(getattr(value, "shape", ()))
        strides = list(value.stride()) if hasattr(value, "stride") else []
        return ["tensor", str(value.dtype), shape, strides, value.data_ptr() % _ALIGNMENT]

    def _name_in_library(self, value: Any) -> str | None:
        """Triton's own code is keyed by its build, and Python's `math` reads nothing else."""
        if isinstance(value, ModuleType):
            return value.__name__ if package_of(value.__name__) == self._package else None
        if package_of(type(value).__module__) == self._package:
            value = getattr(value, "fn", value)
        if isinstance(value, FunctionType):
            # A function that Triton has made for the program may hold the program's values.
            is_known = is_tritons(self._package, value) and "<locals>" not in value.__qualname__
        elif isinstance(value, (type, BuiltinFunctionType)):
            is_known = package_of(value.__module__) in (self._package, "math")
        else:
            return None
        return f"{value.__module__}.{value.__qualname__}" if is_known else None

    def _of_class(self, described: type) -> object:
        members = {k: v for base in reversed(described.__mro__[:-1]) for k, v in vars(base).items()}
        names = [name for name in members if name not in _SLOTS_OF_INSTANCES]
        return [described.__qualname__, {name: self.describe(members[name]) for name in names}]

    def _of_kernel(self, kernel: Any) -> object:
        function, code = kernel.fn, kernel.fn.__code__
        cells = zip(code.co_freevars, function.__closure__ or ())
        scope = {**function.__globals__, **{name: cell.cell_contents for name, cell in cells}}
        (definition,) = kernel.parse().body
        parameters = inspect.signature(function).parameters
        # A local variable does not hide a global, since Triton reads the global until it is set.
        body = [dotted for statement in definition.body for dotted in _dotted_names(statement)]
        read = [dotted for dotted in body if dotted[0] not in parameters]
        read += _dotted_names(definition.args)
        values = {}
        for name, *attributes in read:
            if name in scope:
                value = scope[name]
                while attributes and isinstance(value, ModuleType):
                    name, value = f"{name}.{attributes[0]}", getattr(value, attributes.pop(0), None)
                if name not in values:
                    values[name] = self.describe(value)
            elif name in _PRINTERS:
                raise Opaque
        defaults = [each.default for each in parameters.values() if each.default is not each.empty]
        settings = [kernel.noinline, getattr(kernel, "debug", None)]
        for each in kernel.params:
            settings += [each.is_constexpr, each.do_not_specialize]
            settings.append(getattr(each, "do_not_specialize_on_alignment", None))
        place = [paths.keyed_source(paths.relative(code.co_filename)), code.co_firstlineno]
        return [kernel.src, place, values, self.describe(defaults), settings]
