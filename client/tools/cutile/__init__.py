"""cuTile's kernels, keyed by the bytecode and the command that tileiras is given."""

from importlib.util import find_spec

from _kiln_hook.entries import Tool

tool = Tool("cutile")


def require_known_layout(_: object) -> None:
    if find_spec(COMPILER[0]) is None:
        raise ModuleNotFoundError(COMPILER[0])


COMPILER = ("cuda.tile._compile", "compile_cubin")
PATCHES = {
    "cuda.tile": require_known_layout,
    "cuda.tile._compile": "kernels.patch_compiler",
    "cuda.tile._bytecode.debug_info": "kernels.patch_debug_info",
}
