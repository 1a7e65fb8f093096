"""Caches Triton's kernels and its autotuner's timings.

A process may load several builds of Triton under different package names, so each function here
that needs Triton takes that name as `package`.
"""

from __future__ import annotations

import sys
from typing import Any

from _kiln_hook import PACKAGES_AND_TOOLS
from _kiln_hook.entries import Tool

tool = Tool("triton")

_PACKAGES = [name for name, owner in PACKAGES_AND_TOOLS if owner == tool.name and name != "torch"]
_PATCHES_OF_PACKAGE = {
    ".runtime.cache": "build_hash.serve_triton_key",
    ".compiler.compiler": "kernels.patch_compiler",
    ".compiler.code_generator": "kernels.patch_front_end",
    ".backends.nvidia.driver": "overlap.patch_driver",
    "": "pipeline.remember",
    ".runtime.autotuner": "tuners.patch_autotuner",
    ".testing": "tuners.patch_testing",
}
PATCHES = {
    **{name + part: patch for name in _PACKAGES for part, patch in _PATCHES_OF_PACKAGE.items()},
    "torch._dynamo.trace_rules": "switches.hide_from_dynamo",
}
EXPLAIN_PATCHES = {f"{name}.runtime.errors": "refusals.patch_errors" for name in _PACKAGES}
EMULATION_PATCHES = {
    f"{name}.backends.nvidia.compiler": "emulation.keep_keys_apart" for name in _PACKAGES
}
# With Triton left out of --tools, calls of this method count as fall-backs. Every kind of
# source reaches it, in every release, and Inductor does not watch its module.
COMPILER = (" ".join(f"{name}.runtime.cache" for name in _PACKAGES), "FileCacheManager.put_group")


def package_of(module_name: object) -> str:
    return str(module_name).partition(".")[0]


def loaded(package: str, submodule: str) -> Any:
    """Returns a submodule of Triton, or None if it is not imported or this release lacks it."""
    return sys.modules.get(f"{package}.{submodule}")
