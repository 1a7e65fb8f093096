"""Lets a program import the gRPC stubs that it generated from Kiln's proto files.

The stubs are the package `kiln.v1`, in a folder of the program's own. Python looks for a subpackage
only inside its parent's folder, so this package would hide them.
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
