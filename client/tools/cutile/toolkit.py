"""Keys tileiras, the programs and libraries that it uses, and the variables that they read."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from _kiln_hook import files, keys, nvidia
from _kiln_hook.entries import NotServed

# tileiras takes its toolkit from the first of these that is set, and otherwise from its own place.
_ROOT_VARIABLES = ("CUDA_ROOT", "CUDA_HOME", "CUDA_PATH")
_PARTS = {
    "ptxas": ["bin/ptxas"],
    "libnvvm": ["nvvm/lib64/libnvvm.so", "lib/libnvvm.so.4"],
}
_LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"


def _root_of(binary: Any) -> str:
    # cuTile hides two of the variables from a tileiras that it has found in a wheel.
    for name in _ROOT_VARIABLES if binary.pass_cuda_home_var else _ROOT_VARIABLES[:1]:
        if name in os.environ:
            return os.environ[name]
    return str(Path(binary.path).resolve().parents[1])


def fields_of(binary: Any) -> list[keys.Field]:
    """Returns the toolkit's key fields. `binary` is cuTile's record of the tileiras it runs."""
    root = _root_of(binary)
    fields: list[keys.Field] = [(keys.COMPILER, "tileiras", files.program(binary.path))]
    for part, places in _PARTS.items():
        found = list(filter(os.path.exists, (os.path.join(root, place) for place in places)))
        # tileiras would then search PATH or ask the dynamic loader.
        if not (root and found):
            raise NotServed(f"{part} is not in the toolkit of tileiras")
        fields.append((keys.COMPILER, part, list(map(files.program, found))))
    fields.append((keys.COMPILER, "libdevice", files.digest(os.path.join(root, _LIBDEVICE))))
    return fields + keys.each(keys.VARIABLE, nvidia.variables())
