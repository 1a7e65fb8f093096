"""The values that a Triton kernel reads from outside itself.

Triton's key has the text of a kernel and its callees, but not a module's attribute that they
read, nor in 3.2 a global. Emptying Triton's folder cures that, and must go on curing it.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

_MISSING = object()


def _chains(node: ast.AST) -> Iterator[list[str]]:
    """Each name, with the attributes that follow it."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        yield [node.id, *attributes]
    else:
        for child in ast.iter_child_nodes(node):
            yield from _chains(child)


def _outside_values(kernel: Any) -> Iterator[Any]:
    code = kernel.fn.__code__
    cells = dict(zip(code.co_freevars, kernel.fn.__closure__ or ()))
    for name, *attributes in _chains(ast.parse(kernel.src)):
        if name in code.co_varnames:
            continue
        try:
            value = cells[name].cell_contents if name in cells else kernel.fn.__globals__[name]
        except (KeyError, ValueError):
            continue
        for attribute in attributes:
            inner = getattr(value, attribute, _MISSING)
            # A method's result depends on its object.
            if inner is _MISSING or getattr(inner, "__self__", None) is value:
                break
            value = inner
        yield value


def describe(values: Iterable[Any]) -> list[str]:
    """The values, and all that the kernels among them read."""
    described: list[str] = []
    seen: set[int] = set()

    def visit(value: Any) -> None:
        if type(value).__name__ == "constexpr":
            visit(value.value)
        elif isinstance(value, (tuple, list)):
            described.append(f"{len(value)} items")
            for item in value:
                visit(item)
        elif isinstance(value, ModuleType):
            described.append(value.__name__)
        elif hasattr(value, "src") and hasattr(value, "fn"):
            described.append(value.src)
            if id(value) not in seen and not str(value.fn.__module__).startswith("triton."):
                seen.add(id(value))
                for each in _outside_values(value):
                    visit(each)
        else:
            described.append(getattr(value, "__qualname__", None) or repr(value))

    for value in values:
        visit(value)
    return described
