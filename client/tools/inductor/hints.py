"""Collects hints: the user's inputs to torch.compile that explain why PyTorch's key changed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from _kiln_hook.keys import COMPILER, DERIVED, GPU, OPTION, VARIABLE, Field, best_effort, each

from . import foreign_code as code
from .compiler_changes import Change
from .compiler_settings import OTHER_CONFIGS
from .foreign_code import loaded

# PyTorch's keys follow from these variables, and Kiln does not key them by name.
_VARIABLES = ("OMP_NUM_THREADS", "TORCH_COMPILE_CACHE_KEY_TAG")
# Dynamo's name for the rest of a function after a graph break. It has a line number.
_RESUMED = re.compile(r"torch_dynamo_resume_in_(\w+?)(_at_\d+)+$")


def function_name(graph_module: Any) -> str:
    """The name of the function that the user has compiled, such as Model.forward."""
    context = loaded("torch._guards").TracingContext.try_get()
    traced = getattr(context, "traced_code", None) or []
    if traced:
        # PyTorch wraps some of what it is given in a function of its own.
        first = min(traced, key=lambda found: code.is_own_file(found.co_filename))
        name = getattr(first, "co_qualname", first.co_name).rpartition("<locals>.")[2]
        return _RESUMED.sub(r"\1", name).replace("torch_dynamo_resume_in_", "")
    for node in graph_module.graph.nodes:
        if outermost := re.search(r", line \d+, in (\S+)", node.meta.get("stack_trace") or ""):
            return _RESUMED.sub(r"\1", outermost[1])
    return "a graph"


def _text_of(value: Any) -> str:
    if code.is_container(value):
        parts = list(map(_text_of, value.items() if isinstance(value, dict) else value))
        return str(sorted(parts) if code.is_set(value) else parts)
    return repr(value) if type(value) in code.LITERALS else type(value).__name__


def _chosen_options(module: str) -> Iterator[Field]:
    """Yields the options that the program has set, but no default, which may follow a variable."""
    config = loaded(module)
    unkeyed = tuple(getattr(config, "_cache_config_ignore_prefix", ()))
    unset = loaded("torch.utils._config_module")._UNSET_SENTINEL
    # Reading a thousand options in the usual way would slow each hit by several percent.
    for name, entry in config._config.items():
        value = entry.user_override
        value = value.get() if type(value) is ContextVar else value
        if value is unset or value is entry.default or name.startswith(unkeyed):
            continue
        is_keyed = module not in OTHER_CONFIGS or type(value) in (bool, int, float)
        defaults = (entry.default, entry.env_value_default, entry.env_value_force)
        if (is_keyed or name == "cache_key_tag") and _text_of(value) not in map(_text_of, defaults):
            yield OPTION, f"{module}.{name}", _text_of(value)


def _shape_of(value: Any) -> str:
    is_tensor = isinstance(value, loaded("torch").Tensor)
    return f"{value.dtype}{value.shape}" if is_tensor else type(value).__name__


@best_effort
def of_compile(inputs: Any, changes: list[Change]) -> list[Field]:
    torch, codecache = loaded("torch"), loaded("torch._inductor.codecache")
    is_deterministic = torch.are_deterministic_algorithms_enabled()
    hints: list[Field] = [
        (COMPILER, "PyTorch", codecache.torch_key().hex()),
        (COMPILER, "Triton", str(codecache.CacheBase.get_system().get("version"))),
        (GPU, "the GPU", str(codecache.CacheBase.get_system().get("device"))),
        (OPTION, "torch.use_deterministic_algorithms", is_deterministic),
        (DERIVED, "the inputs' shapes or types", list(map(_shape_of, inputs))),
        *each(VARIABLE, {name: os.environ.get(name) for name in _VARIABLES}),
    ]
    # The key of a table's item may be a value of the user's, so only the table is named.
    hints += [(OPTION, x.name.partition("[")[0], [x.name, x.description]) for x in changes]
    for module in ("torch._inductor.config", *OTHER_CONFIGS):
        hints += _chosen_options(module)
    return hints
