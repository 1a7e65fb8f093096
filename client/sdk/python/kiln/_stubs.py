"""Lets a program import the gRPC stubs that it generated from Kiln's proto files.

The stubs form the package `kiln.v1`, in one of the program's own folders. Python looks for a
subpackage only inside its parent's folder, so without StubFinder this package would hide the stubs.
"""

import pkgutil
from importlib.machinery import ModuleSpec, PathFinder


class StubFinder:
    """A finder for sys.meta_path. It sees sys.path as it is when the stubs are imported."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "kiln.v1":
            return None
        return PathFinder.find_spec(name, pkgutil.extend_path([], "kiln"))
