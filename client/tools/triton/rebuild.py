"""Turns the descriptions of inputs.py into Triton's functions and values again.

What cannot be rebuilt is left out, and the front end fails if it needs that. A mistake here can
only cause a miss, since the kernel is stored under the IR that the front end then makes.
"""

from __future__ import annotations
import __future__

import ast
import collections
import contextlib
import enum
import importlib
import linecache
import pkgutil
import textwrap
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from . import loaded, package_of

_BASES_OF_ENUMS = {"int": int, "str": str, "object": None}


def _plain_value(text: str) -> Any:
    return float(text) if text in ("inf", "-inf", "nan") else ast.literal_eval(text)


def _code_of(source: str, path: str, first_line: int) -> CodeType:
    """Returns the code object of a `def`, without running any of the source."""
    flags = __future__.annotations.compiler_flag
    constants = compile(source, path, "exec", flags, dont_inherit=True).co_consts
    code = [each for each in constants if isinstance(each, CodeType)][-1]
    return code.replace(co_firstlineno=first_line)


def _annotations_of(source: str) -> dict[str, str]:
    parameters = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.arg))
    return {each.arg: ast.unparse(each.annotation) for each in parameters if each.annotation}


class Rebuilder:
    def __init__(self, package: str, definitions: list[Any], files: list[str | None]) -> None:
        """`files` has a path for each definition, or is empty to use the described paths."""
        self._package, self._definitions, self._files = package, definitions, files
        self._built: dict[int, Any] = {}
        self._lines_by_file: dict[str, list[str]] = {}

    def rebuild(self, described: Any) -> Any:
        """Returns the described value. Raises LookupError if the description is incomplete."""
        if isinstance(described, str):
            return _plain_value(described)
        tag, *parts = described
        language = loaded(self._package, "language")
        if tag in ("tuple", "list", "dict"):
            return {"tuple": tuple, "list": list, "dict": dict}[tag](map(self.rebuild, parts))
        if tag == "constexpr":
            return language.constexpr(self.rebuild(parts[0]))
        if tag == "dtype":
            return language.dtype(parts[0])
        if tag == "library":
            return pkgutil.resolve_name(parts[0])
        if tag == "definition":
            return self._built[parts[0]] if parts[0] in self._built else self._define(parts[0])
        if tag == "member":
            return getattr(self.rebuild(parts[0]), parts[1])
        if tag == "named tuple":
            fields = self.rebuild(parts[1])
            return collections.namedtuple(parts[0], fields)(**fields)
        if tag == "object":
            return SimpleNamespace(**self._members(parts[0]))
        if tag == "module":
            return self._module(*parts)
        raise LookupError(f"an object of the class {parts[0] if tag == 'opaque' else tag}")

    def _members(self, described: dict[str, Any]) -> dict[str, Any]:
        members = {}
        for name, description in described.items():
            with contextlib.suppress(LookupError, AttributeError, ImportError):
                members[name] = self.rebuild(description)
        return members

    def _module(self, name: str, members: dict[str, Any]) -> ModuleType:
        if package_of(name) == self._package:
            return importlib.import_module(name)
        module = ModuleType(name)
        vars(module).update(self._members(members))
        return module

    def _define(self, index: int) -> Any:
        definition = self._definitions[index]
        if "function" in definition:
            self._define_function(index, definition)
        elif "enum" in definition:
            members, base = (
                self._members(definition["members"]),
                _BASES_OF_ENUMS[definition["base"]],
            )
            self._built[index] = enum.Enum(definition["enum"], members, type=base)
        else:
            # The class exists before its members, which may refer to it.
            self._built[index] = type(definition["class"], (), {})
            for name, member in self._members(definition["members"]).items():
                with contextlib.suppress(AttributeError, TypeError):
                    setattr(self._built[index], name, member)
        return self._built[index]

    def _place_source(self, path: str, definition: dict[str, Any]) -> None:
        """Puts a function's text in `linecache`, where Triton reads it. The file may be absent."""
        text = "@decorator\n" * definition["lines_of_decorators"] + definition["source"]
        placed = textwrap.indent(text, definition["indentation"]).splitlines(keepends=True)
        lines, start = self._lines_by_file.setdefault(path, []), definition["first_line"] - 1
        # The gaps are filled with `pass`. After blank lines, an indented function would be read as
        # part of the function before it.
        lines += ["pass\n"] * (start + len(placed) - len(lines))
        lines[start : start + len(placed)] = placed
        # `linecache` never compares an entry with the disk if it has no modification time.
        linecache.cache[path] = (0, None, lines, path)

    def _define_function(self, index: int, definition: dict[str, Any]) -> None:
        source = definition["source"]
        path = str(self._files[index] if self._files else definition["file"])
        self._place_source(path, definition)
        scope = {"__name__": definition["module"]}
        function = FunctionType(_code_of(source, path, definition["first_line"]), scope)
        function.__qualname__ = definition["function"]
        function.__annotations__ = _annotations_of(source)
        function.__defaults__, function.__kwdefaults__ = self.rebuild(definition["defaults"])
        jitted = self._built[index] = self.rebuild(definition["kind"])(function)
        jitted.noinline, jitted.debug = definition["noinline"], definition["debug"]
        # The globals come last, since they may lead back to this function.
        scope.update(self._members(definition["globals"]))
