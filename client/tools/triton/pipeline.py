"""Describes the part of Triton that turns the front end's IR into a cubin.

Triton's own stages depend only on its build, its settings and ptxas. A stage that the program has
replaced or added can read anything at all, so such a pipeline is not served.
"""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any, NamedTuple

from _kiln_hook import files, nvidia
from _kiln_hook.entries import NotServed
from _kiln_hook.keys import COMPILER, DERIVED, OPTION, VARIABLE, Field, each

from . import loaded
from .switches import PLUGIN_VARIABLES, is_set, knob

_COMPILER_VARIABLES = re.compile(r"(TRITON|LLVM|MLIR|NVPTX)_|DISABLE_(LLVM|MMA|PTXAS|FAST)")
# These variables are not keyed. Either they name a tool or a library, which is keyed by its
# content, or they do not affect the stages.
_OTHER_VARIABLES = re.compile(r"_(PATH|DIR|HOME)$|CACHE|AUTOTUNING|REDIS|PROTON|SERVER")
_OTHER_KNOB_GROUPS = {"amd", "autotuning", "build", "cache", "proton", "redis", "runtime"}


class _Pipeline(NamedTuple):
    backend_class: Any
    triton_key: Any
    # Each namespace whose members the stages call, with a copy from just after Triton's import.
    namespaces: list[tuple[Mapping[str, Any], dict[str, Any]]]


# Each package's pipeline as it was at import. A Triton with no backend for NVIDIA is absent.
_as_imported: dict[str, _Pipeline] = {}


def _native_namespaces(module: ModuleType) -> Iterator[Mapping[str, Any]]:
    yield vars(module)
    for name, member in vars(module).items():
        if isinstance(member, ModuleType) and member.__name__.startswith(f"{module.__name__}."):
            yield from _native_namespaces(member)
        elif name == "pass_manager":
            yield vars(member)


def remember(triton: Any) -> None:
    """Takes a snapshot of the pipeline's functions, before the program can have changed them."""
    if not hasattr(triton, "jit") or "nvidia" not in triton.backends.backends:
        return
    package, backend_class = triton.__name__, triton.backends.backends["nvidia"].compiler
    cache, compiler = loaded(package, "runtime.cache"), loaded(package, "compiler.compiler")
    triton_key = (cache if hasattr(cache, "triton_key") else compiler).triton_key
    # In 3.2 the module that defines the backend is not in sys.modules.
    namespaces = [backend_class.add_stages.__globals__, vars(backend_class)]
    namespaces += _native_namespaces(loaded(package, "_C.libtriton"))
    copies = [(namespace, dict(namespace)) for namespace in namespaces]
    _as_imported[package] = _Pipeline(backend_class, triton_key, copies)


def triton_key(package: str) -> str:
    return str(_as_imported[package].triton_key())


def _require_unchanged(package: str, backend: Any) -> None:
    if package not in _as_imported or type(backend) is not _as_imported[package].backend_class:
        raise NotServed(f"its backend, {type(backend).__name__}, is not Triton's own for NVIDIA")
    for namespace, imported in _as_imported[package].namespaces:
        for name, member in imported.items():
            if namespace.get(name) is not member and not name.startswith("__"):
                raise NotServed(f"the program has replaced {name} in Triton's compiler")
    if (
        knob(package, "runtime", "add_stages_inspection_hook")
        or getattr(loaded(package, "_instrumentation"), "_callbacks", None)
        or is_set(PLUGIN_VARIABLES)
    ):
        raise NotServed("a hook or a plugin takes part in Triton's compiles")


def _ptxas_path(backend: Any) -> str:
    """Returns the ptxas that the last stage will run. Triton keys only the first that it used."""
    functions = type(backend).add_stages.__globals__
    if "get_ptxas" not in functions:
        return str(functions["_path_to_binary"]("ptxas")[0])
    takes_arch = inspect.signature(functions["get_ptxas"]).parameters
    found = functions["get_ptxas"](*([backend.target.arch] if takes_arch else []))
    return str(found[0] if isinstance(found, tuple) else found.path)


def _knobs(package: str) -> Iterator[tuple[str, str, bool]]:
    """Yields each knob's name and value, and whether the program has set it in Python."""
    knobs = loaded(package, "knobs")
    for group_name, group in vars(knobs).items() if knobs else ():
        if group_name in _OTHER_KNOB_GROUPS or not hasattr(type(group), "knob_descriptors"):
            continue
        for name, declared in vars(type(group)).items():
            # Reading a tool's knob runs that tool.
            is_tool = type(declared).__name__ == "env_nvidia_tool"
            if not (is_tool or name.startswith("_") or name.endswith("_path")):
                value = getattr(group, name)
                if isinstance(value, (bool, int, str)):
                    yield f"knobs.{group_name}.{name}", str(value), name in vars(group)


def variables(package: str) -> list[Field]:
    keyed_by_triton = loaded(package, "_C.libtriton").get_cache_invalidating_env_vars()
    names = [*filter(_COMPILER_VARIABLES.match, os.environ), *nvidia.variables()]
    spelt = {name: os.environ[name] for name in names if not _OTHER_VARIABLES.search(name)}
    return each(VARIABLE, {**keyed_by_triton, **spelt})


def describe(package: str, backend: Any) -> tuple[list[Field], list[Field]]:
    """Returns the fields and the hints for what the stages depend on, apart from the kernel.

    Raises NotServed if the program has changed the pipeline.
    """
    _require_unchanged(package, backend)
    knobs = list(_knobs(package))
    fields: list[Field] = [
        (COMPILER, "Triton", [package, triton_key(package)]),
        (COMPILER, "ptxas", files.program(_ptxas_path(backend))),
        *variables(package),
        # A knob that the program has not set follows from a variable.
        (DERIVED, "Triton's knobs", [f"{name}={value}" for name, value, _ in knobs]),
    ]
    return fields, [(OPTION, name, value) for name, value, is_given in knobs if is_given]
