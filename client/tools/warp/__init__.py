"""Serves Warp's CUDA modules, and the MathDx routines that they link with."""

from _kiln_hook import require_module
from _kiln_hook.entries import Tool

tool = Tool("warp")


def require_known_layout(warp: object) -> None:
    # Other projects also have a package of this name.
    if hasattr(warp, "launch"):
        require_module(COMPILER[0])


COMPILER = ("warp._src.build", "build_cuda")
PATCHES = {
    "warp": require_known_layout,
    "warp._src.build": "modules.patch_build",
    "warp._src.context": "mathdx.patch_runtime",
}
