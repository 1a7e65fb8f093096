"""Serves Triton, Inductor and JAX under `kiln run`, with the standard library alone.

Every Python process loads this file, so it only waits for a framework's modules to be imported.
"""

from __future__ import annotations

import os
import sys

# Importing `typing` would slow every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# For each of the frameworks' modules, the module and the function here that patch it. The name of
# a module here starts with that of its tool.
_PATCHES = {
    "triton.runtime.cache": ("triton_build_hash", "serve_triton_key"),
    "triton.compiler.compiler": ("triton_kernels", "patch_compiler"),
    "triton.compiler.code_generator": ("triton_kernels", "patch_front_end"),
    "triton": ("triton_pipeline", "remember"),
    "triton.runtime.build": ("triton_modules", "patch_build"),
    "triton.runtime.autotuner": ("triton_timings", "patch_autotuner"),
    "triton.runtime.errors": ("explain", "patch_errors"),
    "torch._dynamo.trace_rules": ("triton", "hide_from_dynamo"),
    "torch._dynamo.funcname_cache": ("inductor_function_names", "patch"),
    "torch.library": ("inductor", "patch_library"),
    "torch._inductor.pattern_matcher": ("inductor", "patch_patterns"),
    "torch._inductor.graph": ("inductor", "patch_implicit_fallbacks"),
    "torch._inductor.compile_fx": ("inductor", "patch_compiler"),
    "torch._inductor.runtime.triton_heuristics": ("inductor_tunings", "patch"),
    "torch._functorch._aot_autograd.autograd_cache": ("inductor_autograd", "patch_cache"),
    "jax._src.compilation_cache": ("jax", "patch_cache"),
    "jax._src.compiler": ("jax", "patch_compiler"),
    "jax._src.interpreters.mlir": ("jax", "patch_lowering"),
    "jax": ("jax", "check_patched"),
}
# The packages and modules that take part in torch.compile. What a program changes in them counts.
_COMPILER_PACKAGES = (
    *("torch._inductor", "torch._functorch", "torch._decomp", "torch._refs", "torch._prims"),
    *("torch._meta_registrations", "torch._subclasses", "torch._higher_order_ops", "torch.fx"),
    *("torch._library", "torch._ops", "torch._tensor", "torch.autograd", "torch.functional"),
    *("torch.nn.functional", "torch.utils._sympy", "torch.utils.checkpoint"),
    *("torch.nn.attention", "torch.linalg", "torch.special", "torch.fft", "torch._dispatch"),
    *("triton.language", "triton.compiler", "triton.backends.nvidia.compiler"),
)

# Read now, since a program may clear its environment.
RELAY_SOCKET = os.environ.get("KILN_RELAY", "")
BASE_DIR = os.environ.get("KILN_BASE_DIR", "")
EXPLAIN_FOLDER = os.environ.get("KILN_EXPLAIN", "")
_TOOLS = os.environ.get("KILN_HOOKS", "").split(",") + (["explain"] if EXPLAIN_FOLDER else [])


def _tool_of(own_module: str) -> str:
    return own_module.partition("_")[0]


def is_part_of_compiler(name: str) -> bool:
    return name == "torch" or name.startswith(_COMPILER_PACKAGES)


def _patches_for(name: str) -> list[tuple[str, str]]:
    patches = [_PATCHES[name]] if name in _PATCHES else []
    if is_part_of_compiler(name):
        patches.append(("inductor_changes", "watch"))
    return [patch for patch in patches if _tool_of(patch[0]) in _TOOLS]


def _patch(own_module: str, function: str, module: ModuleType) -> None:
    from importlib import import_module

    def patch() -> None:
        getattr(import_module(f"{__name__}.{own_module}"), function)(module)

    if own_module == "explain":
        patch()
    else:
        import_module(f"{__name__}.{_tool_of(own_module)}").tool.attempt(patch)


class _PatchingLoader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        for own_module, function in _patches_for(self._spec.name):
            _patch(own_module, function, module)


class _Finder:
    def __init__(self) -> None:
        # Another finder may ask all of them again, this one included.
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not _patches_for(name) or name in self._finding:
            return None
        self._finding.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(
                filter(None, (each.find_spec(name, path, target) for each in finders)), None
            )
        finally:
            self._finding.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _PatchingLoader(spec)  # type: ignore[assignment]
        return spec


def install() -> None:
    if RELAY_SOCKET and not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
