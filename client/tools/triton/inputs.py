"""Describes all that Triton's front end and launcher can read for a kernel, without running them.

Triton's own key overlooks much, such as the members of modules and classes. A description is a
plain value's `repr`, or a list that starts with a tag. rebuild.py turns it into a value again, and
recordings hold it, so a tag must keep its meaning.
"""

from __future__ import annotations

import dataclasses
import enum
import inspect
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from _kiln_hook import paths

from . import loaded, package_of
from .names import DottedName, attributes_after, dotted_names, outer_reads

_PLAIN_TYPES = (type(None), bool, int, float, str, bytes)
_PRINTERS = ("print", "static_print", "device_print")
# Python adds these to every class.
_SLOTS_OF_INSTANCES = ("__dict__", "__weakref__")
_SETTINGS_OF_PARAMETERS = ("is_constexpr", "do_not_specialize", "do_not_specialize_on_alignment")
# Triton compiles a separate version of a kernel for pointers that are multiples of this number.
_ALIGNMENT = 16


def is_tritons(package: str, function: Any) -> bool:
    """Returns whether Triton itself defines the function.

    Its globals are checked as well as its `__module__`, since a decorator copies `__module__` from
    the function that it wraps.
    """
    namespace = getattr(function, "__globals__", {})
    modules = [getattr(function, "__module__", None), namespace.get("__name__")]
    return all(package_of(module) == package for module in modules)


def _place_in_file(jitted: Any) -> dict[str, object]:
    """Returns a function's file and position, which the front end writes into the IR."""
    if hasattr(jitted, "raw_src"):
        lines, first_line = jitted.raw_src, jitted.starting_line_number
    else:
        lines, first_line = inspect.getsourcelines(jitted.fn)
    offset = next(at for at, line in enumerate(lines) if line.lstrip().startswith("def "))
    return {
        "file": paths.keyed_source(paths.relative(jitted.fn.__code__.co_filename)),
        "first_line": first_line,
        "lines_of_decorators": offset,
        "indentation": lines[offset].partition("def ")[0],
    }


class Describer:
    """Turns values into descriptions that JSON can hold and that are the same in every process."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._language = loaded(package, "language")
        jit = loaded(package, "runtime.jit")
        self._kernel_class = jit.JITFunction
        self._jitted_class = getattr(jit, "JITCallable", jit.JITFunction)
        # The descriptions of functions and classes. These may refer to each other, so other
        # descriptions refer to them by their index in this list.
        self.definitions: list[object] = []
        self._defined: list[Any] = []
        # Becomes False if the descriptions may not cover all that the front end would read or do.
        self.is_whole = True

    def source_files(self) -> list[str | None]:
        """Returns each definition's real source path (not the keyed path), or None for a class."""
        return [
            each.fn.__code__.co_filename if isinstance(each, self._jitted_class) else None
            for each in self._defined
        ]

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
        if kind is self._language.dtype:
            return ["dtype", value.name]
        if (name := self._name_in_library(value)) is not None:
            self.is_whole &= name.rpartition(":")[2] not in _PRINTERS
            return ["library", name]
        if kind is type or issubclass(kind, (enum.EnumMeta, self._jitted_class)):
            return ["definition", self._define(value)]
        if hasattr(kind, "__members__"):
            return ["member", self.describe(kind), value.name]
        if package_of(kind.__module__) == self._package:
            if issubclass(kind, self._language.dtype):
                return [kind.__name__, repr(value)]
            if dataclasses.is_dataclass(kind):
                fields = {k: self.describe_argument(v) for k, v in vars(value).items()}
                return [kind.__name__, fields]
        self.is_whole = False
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return ["named tuple", kind.__name__, self.describe(value._asdict())]
        return ["opaque", kind.__qualname__]

    def describe_argument(self, value: Any) -> object:
        """Like `describe`, but gives a tensor's type, shape, strides and alignment."""
        if type(value) is tuple:
            return ["tuple", *map(self.describe_argument, value)]
        if not hasattr(value, "data_ptr"):
            return self.describe(value)
        shape = list(getattr(value, "shape", ()))
        strides = list(value.stride()) if hasattr(value, "stride") else []
        return ["tensor", str(value.dtype), shape, strides, value.data_ptr() % _ALIGNMENT]

    def library_class_of(self, value: Any) -> object:
        """Describes the nearest of Triton's own classes, since `value` may be of a subclass."""
        return self.describe(next(filter(self._name_in_library, type(value).__mro__)))

    def _name_in_library(self, value: Any) -> str | None:
        """Returns the name of a value that Triton or `math` defines, and otherwise None.

        The name is enough, since the key covers Triton's build, and `math` reads only its
        arguments.
        """
        if package_of(type(value).__module__) == self._package:
            value = getattr(value, "fn", value)
        if isinstance(value, ModuleType):
            return value.__name__ if package_of(value.__name__) == self._package else None
        if isinstance(value, FunctionType):
            # A function that Triton has made for the program may hold the program's values.
            is_known = is_tritons(self._package, value) and "<locals>" not in value.__qualname__
        elif isinstance(value, (type, BuiltinFunctionType)):
            is_known = package_of(value.__module__) in (self._package, "math")
        else:
            return None
        return f"{value.__module__}:{value.__qualname__}" if is_known else None

    def _define(self, value: Any) -> int:
        for index, defined in enumerate(self._defined):
            if defined is value:
                return index
        index = len(self._defined)
        self._defined.append(value)
        self.definitions.append(None)
        describe = self._of_class if isinstance(value, type) else self._of_function
        self.definitions[index] = describe(value)
        return index

    def _of_class(self, described: Any) -> object:
        if isinstance(described, enum.EnumMeta):
            # An enumeration may have methods, which can read anything.
            self.is_whole = False
            values: Any = described.__members__
            members = {name: self.describe(member.value) for name, member in values.items()}
            base = next((each for each in (int, str) if issubclass(described, each)), object)
            return {"enum": described.__name__, "base": base.__name__, "members": members}
        members = {k: v for base in reversed(described.__mro__[:-1]) for k, v in vars(base).items()}
        names = [name for name in members if name not in _SLOTS_OF_INSTANCES]
        return {
            "class": described.__qualname__,
            "members": {name: self.describe(members[name]) for name in names},
        }

    def _of_names(
        self, look_up: Callable[[str], Any], reads: list[DottedName]
    ) -> dict[str, object]:
        """Describes each name that is read. For a module, describes only the members read."""
        described: dict[str, object] = {}
        for name in sorted({dotted[0] for dotted in reads}):
            value = look_up(name)
            if not issubclass(type(value), ModuleType):
                described[name] = self.describe(value)
                continue
            further = attributes_after(name, reads)
            self.is_whole &= all(further) or package_of(value.__name__) == self._package
            members = self._of_names(
                lambda member, module=value: getattr(module, member, None),  # type: ignore[misc]
                list(filter(None, further)),
            )
            described[name] = ["module", value.__name__, members]
        return described

    def _of_object(self, value: Any, reads: list[DottedName]) -> object:
        """Describes an object by the attributes that a parameter's default reads (`finfo.max`)."""
        described = self.describe(value)
        if not (isinstance(described, list) and described[0] == "opaque" and all(reads)):
            return described
        members = {
            name: self._of_object(getattr(value, name, None), attributes_after(name, reads))
            for name, *_ in reads
        }
        return ["object", members]

    def _of_function(self, jitted: Any) -> object:
        function = jitted.fn
        cells = zip(function.__code__.co_freevars, function.__closure__ or ())
        scope = {**function.__globals__, **{name: cell.cell_contents for name, cell in cells}}
        (definition,) = jitted.parse().body
        parameters = inspect.signature(function).parameters
        reads = list(outer_reads(definition.body, set(parameters)))
        in_signature = [each for each in dotted_names(definition.args) if each[0] in scope]
        reads += in_signature
        values = self._of_names(scope.get, [each for each in reads if each[0] in scope])
        for name, *_ in in_signature:
            if not issubclass(type(scope[name]), ModuleType):
                values[name] = self._of_object(scope[name], attributes_after(name, in_signature))
        self.is_whole &= not any(name in _PRINTERS and name not in scope for name, *_ in reads)
        # Any other kind of function runs in Python, and can read anything.
        self.is_whole &= isinstance(jitted, self._kernel_class)
        specialisation = [
            [getattr(each, setting, None) for setting in _SETTINGS_OF_PARAMETERS]
            for each in getattr(jitted, "params", ())
        ]
        return {
            "function": function.__qualname__,
            "module": function.__module__,
            "kind": self.library_class_of(jitted),
            "source": jitted.src,
            **_place_in_file(jitted),
            "globals": values,
            "defaults": self.describe((function.__defaults__, function.__kwdefaults__)),
            "noinline": getattr(jitted, "noinline", None),
            "debug": getattr(jitted, "debug", None),
            "specialisation": specialisation,
        }
