"""Distinguishes PyTorch's own code and operators from the program's, which are called foreign.

PyTorch's keys cover its own source. Foreign code can read anything, so Kiln never tries to describe
it in a key.
"""

from __future__ import annotations

import dataclasses
import functools
import os
import sys
import types
from collections.abc import Iterable
from typing import Any

from _kiln_hook import PACKAGE

# PyTorch, and the packages that it compiles with.
_OWN_PACKAGES = (
    *("torch", "torchgen", "functorch", "triton", "sympy", "mpmath", "networkx", "numpy"),
    *("jinja2", "filelock", "typing_extensions", PACKAGE),
)
# The operators in all other namespaces are foreign.
OWN_NAMESPACES = {
    *("aten", "prim", "prims", "rngprims", "inductor", "inductor_prims", "profiler", "coor"),
    *("c10d", "_c10d_functional", "_c10d_functional_autograd", "fsdp", "symm_mem"),
    *("quantized", "_quantized", "quantized_decomposed", "mkl", "mkldnn", "onednn"),
}
# The module names of the Python code that Inductor generates.
_GENERATED = "torch._inductor.runtime.compile_tasks."
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
LITERALS = {type(None), type(...), bool, int, float, complex, str, bytes}
_HEAP_TYPE = 1 << 9
_MAX_DEPTH = 8


def loaded(name: str) -> Any:
    """Returns a module that the program has imported. The hook never imports PyTorch by itself."""
    return sys.modules[name]


def is_standard_file(path: str) -> bool:
    is_installed = "site-packages" in path or "dist-packages" in path
    return path.startswith("<frozen ") or (path.startswith(_STANDARD_LIBRARY) and not is_installed)


@functools.cache
def is_own_file(path: str) -> bool:
    for name in _OWN_PACKAGES:
        start = getattr(sys.modules.get(name), "__file__", None)
        if start and path.startswith(start.removesuffix("__init__.py")):
            return True
    return is_standard_file(path)


def is_own_module(name: object) -> bool:
    package = str(name).partition(".")[0]
    if package in _OWN_PACKAGES or package in sys.builtin_module_names:
        return True
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    # Under a profiler, the file of __main__ is the profiler's.
    return package != "__main__" and is_own_file(path)


def _is_own_class(kind: Any) -> bool:
    # A class that a program makes with type() or exec() can claim one of these modules.
    if kind.__module__ in ("abc", "builtins", "types") and kind.__flags__ & _HEAP_TYPE:
        return getattr(loaded(kind.__module__), kind.__name__, None) is kind
    return is_own_module(kind.__module__)


def is_operator(value: Any) -> bool:
    """Whether this is one overload of an operator, or the packet of all its overloads."""
    operators = loaded("torch._ops")
    return issubclass(type(value), (operators.OpOverload, operators.OpOverloadPacket))


def operator_name(operator: Any) -> str:
    """Returns the name that all overloads of the operator share, such as "aten::add"."""
    return str(getattr(operator, "overloadpacket", operator)._qualified_op_name)


def is_foreign_operator(value: Any) -> bool:
    return is_operator(value) and operator_name(value).partition("::")[0] not in OWN_NAMESPACES


def is_own(value: Any) -> bool:
    """Whether PyTorch defines this function, class or module, or the class of this object."""
    kind = type(value)
    if kind is types.FunctionType:
        module = value.__globals__.get("__name__")
        return is_own_file(value.__code__.co_filename) or str(module).startswith(_GENERATED)
    if kind is types.BuiltinFunctionType and value.__module__:
        return is_own_module(value.__module__)
    if issubclass(kind, types.ModuleType):
        return is_own_module(value.__name__)
    # A mock is of a standard class, but does what the program has told it to.
    if issubclass(kind, getattr(sys.modules.get("unittest.mock"), "NonCallableMock", ())):
        return False
    return _is_own_class(value if issubclass(kind, type) else kind)


def parts_of_callable(value: Any) -> list[Any] | None:
    """Returns the values that a function or a wrapper holds and may call, or None for any other."""
    kind = type(value)
    if kind is types.FunctionType:
        parts = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        for cell in value.__closure__ or ():
            # An empty cell raises an exception when it is read.
            if cell != types.CellType():
                parts.append(cell.cell_contents)
        return parts
    if kind is types.BuiltinFunctionType:
        return [] if value.__module__ else [value.__self__]
    if kind is types.MethodType:
        return [value.__func__, value.__self__]
    if issubclass(kind, (functools.partial, functools.partialmethod)):
        return [value.func, value.args, value.keywords]
    if issubclass(kind, (staticmethod, classmethod)):
        return [value.__func__]
    if issubclass(kind, property):
        return [value.fget, value.fset]
    if kind is functools.cached_property:
        return [value.func]
    return [value.__wrapped__] if kind is type(is_own_file) else None


def is_set(value: Any) -> bool:
    return issubclass(type(value), (set, frozenset)) or type(value).__name__ == "OrderedSet"


def is_container(value: Any) -> bool:
    return issubclass(type(value), (dict, list, tuple)) or is_set(value)


def _parts(value: Any) -> Iterable[Any]:
    if is_container(value):
        return list(value.values() if isinstance(value, dict) else value)
    parts = parts_of_callable(value)
    if parts is not None:
        return parts
    kind = type(value)
    if issubclass(kind, type) or kind.__module__.startswith(("torch._ops", "torch.fx")):
        return ()
    is_wrapper = callable(value) or dataclasses.is_dataclass(kind)
    return list(getattr(value, "__dict__", {}).values()) if is_wrapper else ()


def holds_foreign_code(value: Any) -> bool:
    """Whether a value is foreign, or is a container, closure or wrapper of something foreign."""
    seen: dict[int, Any] = {}
    layer = [value]
    for _ in range(_MAX_DEPTH):
        unseen = (each for each in layer if type(each) not in LITERALS and id(each) not in seen)
        layer = [seen.setdefault(id(each), each) for each in unseen]
        if not layer:
            break
        if not all(map(is_own, layer)):
            return True
        layer = [part for each in layer for part in _parts(each)]
    return False
