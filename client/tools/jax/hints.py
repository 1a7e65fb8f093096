"""Finds hints: the user's inputs to a compile, which explain a miss when JAX's key has changed."""

from __future__ import annotations

import os
import re
import sys
from typing import Any

from _kiln_hook.keys import COMPILER, DERIVED, GPU, OPTION, VARIABLE, Field, best_effort, each

# These settings do not affect an executable, or affect it only through the backend.
_IDLE_SETTINGS = re.compile(r"cache|_log|dump|explain|platform|transfer_guard|traceback_filtering")

# JAX's settings just after `import jax`, when JAX has already applied its environment variables.
_as_imported: dict[str, object] = {}


def remember_config(config: Any) -> None:
    values = config.values
    _as_imported.update({name: values[name] for name in values if not _IDLE_SETTINGS.search(name)})


def name_of(module: Any) -> str:
    """Returns the module's name, such as jit_train_step, or "" if there is no module."""
    return "" if module is None else str(module.operation.attributes["sym_name"].value)


@best_effort
def _settings() -> list[Field]:
    values = sys.modules["jax"].config.values
    changed = {name: str(values[name]) for name, old in _as_imported.items() if values[name] != old}
    names = [name for name in os.environ if name.lower() in _as_imported]
    variables = {name: os.environ[name].split() for name in names}
    variables["XLA_FLAGS"] = sorted(os.environ.get("XLA_FLAGS", "").split())
    return each(OPTION, changed) + each(VARIABLE, variables)


@best_effort
def of_compile(module: Any, options: Any, backend: Any) -> list[Field]:
    release = [sys.modules["jax"].__version__, sys.modules["jax._src.lib"].version_str]
    main = next(op for op in module.body.operations if "function_type" in op.attributes)
    types = main.attributes["function_type"]
    return [
        (COMPILER, "JAX", release),
        (GPU, "the device", [backend.local_devices()[0].device_kind, backend.platform_version]),
        (DERIVED, "the arguments' shapes or types", str(types).partition(" -> ")[0]),
        *each(OPTION, {name: str(value) for name, value in options.env_option_overrides}),
        *_settings(),
    ]
