"""Serves the functions that NVIDIA's CuTe DSL compiles, as for FlashAttention 4 and quack."""

from _kiln_hook.entries import Tool

tool = Tool("cute")

COMPILER = ("cutlass.base_dsl.compiler", "Compiler.compile")
PATCHES = {
    "cutlass._mlir.ir": "compiles.patch_locations",
    "cutlass.base_dsl.compiler": "compiles.patch_compiler",
    "cutlass.cutlass_dsl.compile_options_adapter": "compiles.patch_artifact_compiler",
}
