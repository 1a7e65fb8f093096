"""JAX's executables."""

from _kiln_hook.entries import Tool

tool = Tool("jax")

PATCHES = {
    "jax._src.compilation_cache": "executables.patch_cache",
    "jax._src.compiler": "executables.patch_compiler",
    "jax._src.interpreters.mlir": "executables.patch_lowering",
    "jax": "executables.check_patched",
}
