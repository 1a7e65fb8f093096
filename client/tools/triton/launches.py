"""Describes the launches that a tuner would make, without compiling or launching anything."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from . import loaded
from .inputs import Describer, is_tritons
from .switches import knob
from .timings import Candidate

_RUNTIME_HOOKS = (
    *("launch_enter_hook", "launch_exit_hook", "jit_cache_hook", "jit_post_compile_hook"),
    *("kernel_load_start_hook", "kernel_load_end_hook", "kernel_unload_hook"),
)
# These options can name files, which the stages read.
_FILE_OPTIONS = ("ir_override", "ptx_options", "extern_libs")


def layers_of(candidate: Candidate) -> list[Any]:
    """Returns the `Heuristics` wrappers between a tuner and its kernel, and then the kernel."""
    layers = [candidate.tuner.fn]
    while type(layers[-1]) is loaded(candidate.package, "runtime.autotuner").Heuristics:
        layers.append(layers[-1].fn)
    return layers


def _global_hooks(package: str) -> list[Any]:
    hooks = [knob(package, "runtime", name) for name in _RUNTIME_HOOKS]
    hooks.append(knob(package, "compilation", "listener"))
    # Before Triton 3.4, the hooks are attributes of classes.
    jitted = loaded(package, "runtime.jit").JITFunction
    compiled = loaded(package, "compiler.compiler").CompiledKernel
    hooks += [getattr(jitted, name, None) for name in ("cache_hook", "compiled_hook")]
    hooks += [getattr(compiled, name, None) for name in ("launch_enter_hook", "launch_exit_hook")]
    # A chain of hooks exists even when it is empty, so its list of calls is returned.
    return [getattr(hook, "calls", hook) for hook in hooks]


def run_only_tritons_code(candidate: Candidate, configurations: Sequence[Any]) -> bool:
    """Returns False if a launch would run a program's hook. Heuristics and grids do not count."""
    package, tuner, layers = candidate.package, candidate.tuner, layers_of(candidate)
    if not isinstance(layers[-1], loaded(package, "runtime.jit").JITFunction):
        return False
    runs = [getattr(layer.run, "kiln_noted_run", layer.run) for layer in layers]
    functions = [tuner.pre_hook, tuner.post_hook, *runs]
    hooks = [*_global_hooks(package), *layers[-1].pre_run_hooks]
    hooks += [config.pre_hook for config in configurations]
    return not any(hooks) and all(is_tritons(package, function) for function in functions)


def own_arguments(candidate: Candidate, heuristics: Sequence[Any]) -> dict[str, Any]:
    """Returns the arguments that the configuration and the heuristics add to the call."""
    own: dict[str, Any] = candidate.config.all_kwargs()
    for layer in heuristics:
        for name, heuristic in layer.values.items():
            own[name] = heuristic({**candidate.given, **own})
    return own


def describe(candidate: Candidate, configurations: Sequence[Any]) -> object:
    """Describes the kernel, and each configuration's arguments, options and grid.

    Returns None if only compiling and launching would show what the kernel does.
    """
    *heuristics, kernel = layers_of(candidate)
    describer = Describer(candidate.package)
    described = [describer.describe(kernel)]
    shared = {k: describer.describe_argument(v) for k, v in candidate.given.items() if k != "grid"}
    parameters = inspect.signature(kernel.fn).parameters.values()
    defaults = {each.name: each.default for each in parameters}
    for config in configurations:
        own = own_arguments(candidate._replace(config=config), heuristics)
        given = {**candidate.given, **own}
        if any(given.get(name) for name in _FILE_OPTIONS):
            return None
        grid = given["grid"]
        if callable(grid):
            grid = grid({name: given.get(name, default) for name, default in defaults.items()})
        own["grid"] = None if grid is None else [int(size) for size in grid]
        described.append({name: describer.describe_argument(value) for name, value in own.items()})
    return [shared, described, describer.definitions] if describer.is_whole else None
