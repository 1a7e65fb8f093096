"""A recipe is all that another process needs to repeat a compile, also for another GPU.

It holds the kernel's source, and not its IR, since the front end's work depends on the GPU.
Recordings store recipes as JSON. Fields may be added, but never changed.
"""

from __future__ import annotations

import importlib
import os
import re
import sys
from types import SimpleNamespace
from typing import Any, NamedTuple

from _kiln_hook import files, paths
from _kiln_hook.keys import COMPILER

from . import hints, loaded, pipeline
from .inputs import Describer
from .rebuild import Rebuilder

FORMAT = 1
Recipe = dict[str, Any]


class Compile(NamedTuple):
    """A call of Triton's `compile` that has missed in Triton's own cache folder."""

    package: str
    source: Any
    backend: Any
    options: Any


def compilers_of(package: str, backend: Any) -> dict[str, object]:
    fields, _ = pipeline.describe(package, backend)
    return {name: value for kind, name, value in fields if kind == COMPILER}


def named_assemblers() -> dict[str, str]:
    """Identifies each ptxas that a variable names. Triton chooses among them by the GPU."""
    names = filter(re.compile(r"TRITON_PTXAS(_\w+)?_PATH").fullmatch, os.environ)
    return {
        name: files.program(os.environ[name]) for name in names if os.path.isfile(os.environ[name])
    }


def folder_of(package: str) -> str:
    return os.path.dirname(str(sys.modules[package].__file__))


def _constants_by_name(source: Any) -> dict[str, Any]:
    """Returns the constants by name. Triton gives a name, a position, or a path into a tuple."""
    names, found = source.fn.arg_names, {}
    for place, value in source.constants.items():
        first, *within = place if isinstance(place, tuple) else [place]
        name = first if isinstance(first, str) else names[first]
        found[name + "".join(f"[{index}]" for index in within)] = value
    return found


def _chosen_options(compile: Compile) -> dict[str, Any]:
    """Returns the options that differ from the backend's defaults for this GPU."""
    defaults = vars(compile.backend.parse_options({}))
    return {name: value for name, value in vars(compile.options).items() if value != defaults[name]}


def _configuration(compile: Compile) -> str:
    declared = {each.name for each in compile.source.fn.params if each.is_constexpr}
    constants = _constants_by_name(compile.source)
    shown = {name: value for name, value in constants.items() if name.split("[")[0] in declared}
    shown |= {name: getattr(compile.options, name) for name in ("num_warps", "num_stages")}
    shown |= _chosen_options(compile)
    return ", ".join(f"{k}={hints.text_of(compile.package, v)}" for k, v in shown.items())


def write(compile: Compile, describer: Describer) -> Recipe:
    """Returns a compile's recipe. Compiles that share a describer describe their kernel once."""
    package, source = compile.package, compile.source
    # A kernel's `repr` function may derive the name of its symbol from these arguments.
    arguments = SimpleNamespace(constants=_constants_by_name(source), signature=source.signature)
    # In 3.2 the alignments are in an object, and later in a dict.
    is_object = hasattr(source.attrs, "to_dict")
    return {
        "format": FORMAT,
        "package": package,
        "version": sys.modules[package].__version__,
        "compilers": compilers_of(package, compile.backend),
        "named_assemblers": named_assemblers(),
        "triton_folder": paths.relative(folder_of(package)),
        "variables": {name: value for _, name, value in pipeline.variables(package)},
        "sm": compile.backend.target.arch,
        "configuration": _configuration(compile),
        "source_class": describer.library_class_of(source),
        "kernel": describer.describe(source.fn),
        "symbol": source.fn.repr(arguments),
        "signature": describer.describe(source.signature),
        "constants": describer.describe(source.constants),
        "attrs": describer.describe(source.attrs.to_dict() if is_object else source.attrs),
        "attrs_class": describer.library_class_of(source.attrs) if is_object else None,
        "options": describer.describe(_chosen_options(compile)),
        "definitions": describer.definitions,
    }


def backend_for(package: str, sm: int) -> Any:
    target = loaded(package, "backends.compiler").GPUTarget("cuda", sm, 32)
    # A kernel may ask the driver for its target. This process must not start the real driver.
    driver = SimpleNamespace(get_current_target=lambda: target)
    sys.modules[package].runtime.driver.set_active(driver)
    return loaded(package, "compiler.compiler").make_backend(target)


def prepare(package: str, sm: int) -> None:
    """Does the once-per-process setup of Triton and Kiln, so that workers need not repeat it."""
    importlib.import_module(f"{package}.compiler.code_generator")
    backend = backend_for(package, sm)
    backend.hash()
    compilers_of(package, backend)


def follow(recipe: Recipe, sm: int, source_files: list[str | None]) -> Any:
    """Compiles the kernel in this process, and returns it. `source_files` is for Rebuilder."""
    package = recipe["package"]
    rebuild = Rebuilder(package, recipe["definitions"], source_files).rebuild
    kernel, attrs = rebuild(recipe["kernel"]), rebuild(recipe["attrs"])
    kernel.repr = lambda _: recipe["symbol"]
    if recipe["attrs_class"]:
        attrs = rebuild(recipe["attrs_class"]).from_dict(attrs)
    arguments = rebuild(recipe["signature"]), rebuild(recipe["constants"]), attrs
    source = rebuild(recipe["source_class"])(kernel, *arguments)
    backend = backend_for(package, sm)
    options = vars(backend.parse_options(rebuild(recipe["options"])))
    return loaded(package, "compiler.compiler").compile(source, backend.target, options)
