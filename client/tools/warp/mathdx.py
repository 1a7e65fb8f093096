"""Serves the LTO IR that MathDx makes for a tile's product, solver or FFT."""

from __future__ import annotations

import ctypes
import operator
import os
from pathlib import Path
from typing import Any

from _kiln_hook import keys
from _kiln_hook.entries import NotServed, Outputs
from _kiln_hook.patching import Call, wrap

from . import library, tool

_FUNCTIONS = ("wp_cuda_compile_dot", "wp_cuda_compile_solver", "wp_cuda_compile_fft")
_Reference: Any = type(ctypes.byref(ctypes.c_int()))


class _Refused(Exception):
    """MathDx has returned false."""


def _serve(function: str, call: Call) -> bool:
    library.require_on()
    for name in os.environ:
        # These variables dump the compile, or give it options and headers that Kiln cannot see.
        if name.startswith("LIBMATHDX_") and name != "LIBMATHDX_TMPDIR":
            raise NotServed(f"{name} is set")
    written: dict[str, Path] = {}
    returned: dict[str, Any] = {}
    symbols: list[str] = []
    inputs: list[object] = [function]
    for index, argument in enumerate(call["arguments"]):
        if isinstance(argument, _Reference):
            returned[f"number-{index}"] = argument._obj
        elif not isinstance(argument, bytes):
            inputs.append(None if argument is None else operator.index(argument))
        elif argument.endswith(b".lto"):
            written[f"file-{index}"] = Path(os.fsdecode(argument))
        else:
            symbols.append(argument.decode())

    def make() -> Outputs:
        if not call():
            raise _Refused
        numbers = {name: b"%d" % number.value for name, number in returned.items()}
        return {**{name: path.read_bytes() for name, path in written.items()}, **numbers}

    (symbol,) = symbols
    fields = [(keys.SOURCE, "the routine's parameters", inputs), *library.fields()]
    # The IR has line information, which puts MathDx's built-in headers in the working directory.
    fields.append((keys.PATH, "the working directory", os.getcwd()))
    try:
        outputs = tool.get_or_make(symbol, fields, make, auxiliary=True)
    except _Refused:
        return False
    for name, path in written.items():
        path.write_bytes(outputs[name])
    for name, number in returned.items():
        number.value = int(outputs[name])
    return True


def _stand_in_front_of(core: Any, function: str) -> None:
    # A function of ctypes has no signature, which `wrap` needs.
    native = getattr(core, function)
    setattr(core, function, lambda *arguments: native(*arguments))
    wrap(tool, core, function, "arguments")(lambda call: _serve(function, call))


def patch_runtime(context: Any) -> None:
    @wrap(tool, context.Runtime, "__init__", any_arguments=True)
    def _(call: Call) -> None:
        call()
        for function in _FUNCTIONS:
            _stand_in_front_of(call["self"].core, function)
