"""Serves cuTile's kernels, keyed by the bytecode and the command that tileiras is given."""

from _kiln_hook import require_module
from _kiln_hook.entries import Tool

tool = Tool("cutile")

COMPILER = ("cuda.tile._compile", "compile_cubin")
PATCHES = {
    "cuda.tile": lambda _: require_module(COMPILER[0]),
    "cuda.tile._compile": "kernels.patch_compiler",
    "cuda.tile._bytecode.debug_info": "kernels.patch_debug_info",
}
