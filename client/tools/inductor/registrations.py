"""Finds foreign code that reaches the compiler other than through its modules and tables.

Such code can be a kernel of one of PyTorch's own operators, a pattern, an option that takes a
function, or the handler of Inductor's choices.
"""

from __future__ import annotations

import ctypes
import functools
import os
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

from _kiln_hook import PACKAGE

from . import foreign_code as code
from .compiler_changes import Change
from .foreign_code import loaded

# The functions in these options finish with a graph before the graph is lowered.
_EARLY_OPTIONS = re.compile(r"(pre_grad|post_grad|joint)_|custom_partitioner_fn|_fuse_ddp")
# The functions of these options have no effect on a compiled graph.
_IDLE_OPTIONS = re.compile(r"trace\.|cudagraph_policy")
# This symbol can be resolved from any library that registers kernels with PyTorch's dispatcher.
_C10_SYMBOL = "_ZN3c1019UndefinedTensorImpl10_singletonE"

_registered: set[str] = set()


def note(what: str, *helpers: str) -> None:
    """Notes a registration, unless PyTorch makes it. `helpers` are modules that only pass it on."""
    frame: types.FrameType | None = sys._getframe()
    while frame is not None:
        path = frame.f_code.co_filename
        is_helper = str(frame.f_globals.get("__name__")).startswith((PACKAGE, *helpers))
        if not (is_helper or code.is_standard_file(path)):
            break
        frame = frame.f_back
    if frame is None or not code.is_own_file(path):
        _registered.add(what)


def options(config: Any) -> Iterator[tuple[str, Any]]:
    """The names and values in one of PyTorch's configuration modules."""
    for name, entry in config._config.items():
        # Reading a deprecated option prints a warning.
        if not (getattr(entry, "deprecated", False) or entry.alias or entry.hide):
            yield name, getattr(config, name)


def _foreign_options() -> Iterator[Change]:
    for name, value in options(loaded("torch._inductor.config")):
        if not _IDLE_OPTIONS.match(name) and code.holds_foreign_code(value):
            yield Change(f"the option {name}", is_late=not _EARLY_OPTIONS.match(name))
    for name, value in options(loaded("torch._functorch.config")):
        if code.holds_foreign_code(value):
            yield Change(f"the option {name}", is_late=False)


def _has_foreign_python_kernel() -> bool:
    """Returns whether a foreign Python kernel is registered for one of PyTorch's operators.

    The Python dispatcher keeps its kernels in the operator objects, which are made at first use.
    """
    ops = loaded("torch._ops")
    operators = list(filter(code.is_own, ops._higher_order_ops.values()))
    for namespace in (ops.ops.aten, ops.ops.prims):
        for packet in list(vars(namespace).values()):
            if type(packet) is ops.OpOverloadPacket:
                operators += [getattr(packet, name) for name in packet._dir]
            elif code.holds_foreign_code(packet):
                return True
    kernels = {id(kernel): kernel for each in operators for kernel in each.py_kernels.values()}
    return not all(map(code.is_own, kernels.values()))


@functools.cache
def _extends_pytorch(library: str) -> bool:
    # Inductor's own kernels for the CPU are named so.
    if code.is_own_file(library) or library.endswith(".main.so"):
        return False
    try:
        return hasattr(ctypes.CDLL(library, os.RTLD_NOLOAD | os.RTLD_LAZY), _C10_SYMBOL)
    except OSError:
        return False


@functools.cache
def _has_foreign_native_kernel(extensions: frozenset[str]) -> bool:
    """Returns whether an extension has registered a native kernel for an operator of PyTorch's.

    Asking the dispatcher is slow, so it is done once for each set of extension libraries.
    """
    if not extensions:
        return False
    native = loaded("torch")._C
    places = re.compile(r"registered at (\S+\.(?:c|cc|cpp|cxx|cu|h|hpp|cuh)):")
    own_sources = places.findall(native._dispatch_dump("aten::sin"))[0].partition("/build/")[0]
    names = native._dispatch_get_all_op_names()
    own = (name for name in names if name.partition("::")[0] in code.OWN_NAMESPACES)
    sources = places.findall("".join(map(native._dispatch_dump, own)))
    return not all(source.startswith(f"{own_sources}/") for source in sources)


def _extensions() -> frozenset[str]:
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        mapped = set(re.findall(r" r-xp [^/\n]*(/.*\.so[.\d]*)$", maps.read(), re.MULTILINE))
    return frozenset(filter(_extends_pytorch, mapped))


def find() -> list[Change]:
    torch = loaded("torch")
    found = [Change(what, is_late=False) for what in sorted(_registered)]
    found += _foreign_options()
    if _has_foreign_python_kernel() or _has_foreign_native_kernel(_extensions()):
        found.append(Change("a kernel of one of PyTorch's operators", is_late=False))
    modes = torch.overrides._get_current_function_mode_stack()
    modes += torch.utils._python_dispatch._get_current_dispatch_mode_stack()
    if not all(map(code.is_own, modes)):
        found.append(Change("a mode", is_late=False))
    choices = loaded("torch._inductor.virtualized").V.choices
    if not code.is_own(choices) or code.holds_foreign_code(vars(choices)):
        found.append(Change("the handler of Inductor's choices", is_late=True))
    return found
