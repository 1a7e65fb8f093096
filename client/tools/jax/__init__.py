"""Caches JAX's executables and XLA's tunings."""

from _kiln_hook.entries import Tool

tool = Tool("jax")

COMPILER = ("jax._src.compiler", "backend_compile_and_load", "backend_compile")
PATCHES = {
    "jax._src.compilation_cache": "executables.patch_cache",
    "jax._src.compiler": "executables.patch_compiler",
    "jax._src.interpreters.mlir": "executables.patch_lowering",
    "jax": "executables.check_patched",
}
